"""Faults one or more hops behind the pods that answer the failed requests."""

from time import sleep

from tests.lab.cluster import apply
from tests.lab.objects import service
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.workloads import (
    RECREATE,
    SURGE_FIRST,
    Workload,
    call,
    probe,
    serve,
    start,
    stays_healthy,
    visit,
)


def redis(space: str, name: str, *arguments: str) -> Workload:
    container = {
        "args": list(arguments),
        "ports": [{"name": "redis", "containerPort": 6379}],
        "readinessProbe": {"tcpSocket": {"port": 6379}, "periodSeconds": 2},
    }
    store = start(space, name, kind="StatefulSet", image="redis:8", replicas=1, container=container)
    apply(service(space, name, ports=[{"name": "redis", "port": 6379}]))
    store.ready()
    return store


def tell(store: Workload, command: str) -> None:
    store.kubectl("exec", f"{store.name}-0", "--", "sh", "-c", f"(echo '{command}'; sleep 1) | nc 127.0.0.1 6379")


@scenario(root=["scaled-to-zero"], about=["jobs-board/listings"], innocent=["jobs-board/legacy", "jobs-board/digest"])
def replicas_set_to_zero() -> None:
    """The wrong Deployment is scaled down. Another has had no replicas, and no callers, all along."""
    serve("jobs-board", "legacy", replicas=0)
    decoys.crash_looping("jobs-board", "digest")
    app = serve("jobs-board", "listings", replicas=3)
    visitors = visit(app)
    stays_healthy(visitors)
    app.scale(0)
    visitors.fails(50)


@scenario(
    root=["application-error"],
    about=["market/basket"],
    never=["shutdown-before-drain", "dependency-failing"],
    innocent=["market/promos", "market/recs"],
)
def release_throws() -> None:
    """After a clean rollout every third request raises, and the backend is fine."""
    decoys.crash_looping("market", "recs")
    serve("market", "promos").ready()
    app = serve("market", "basket", env={"UPSTREAM": "http://promos/api/active"}, strategy=SURGE_FIRST)
    visitors = visit(app, "traefik-json")
    stays_healthy(visitors)
    app.release(env={"ERROR_EVERY": 3})
    visitors.fails(25)


@scenario(root=["application-error"], about=["core/currency"], innocent=["site/home", "site/search"])
def error_three_tiers_down() -> None:
    """Each tier passes on its backend's 500, while the top one has a clean rollout of its own."""
    bottom = serve("core", "currency", port=7001, strategy=SURGE_FIRST)
    middle = serve("site", "search", port=7002, env={"UPSTREAM": bottom.url})
    top = serve("site", "home", port=3000, env={"UPSTREAM": middle.url})
    bottom.ready()
    middle.ready()
    visitors = visit(top, RATE=3)
    stays_healthy(visitors)
    top.release()
    bottom.release(env={"ERROR_EVERY": 2})
    visitors.fails(25)


@scenario(
    root=["config-missing/service-account"],
    about=["parcel/tariffs"],
    never=["application-error", "scaled-to-zero"],
    innocent=["parcel/printer"],
    proxy_mode="nftables",
)
def backend_has_no_account() -> None:
    """The frontend answers 500 because its backend's new pods name a missing service account."""
    decoys.unpullable("parcel", "printer")
    backend = serve("parcel", "tariffs", strategy=RECREATE)
    backend.ready()
    visitors = visit(serve("parcel", "quote", port=3000, env={"UPSTREAM": "http://tariffs/api/zones"}), RATE=2)
    stays_healthy(visitors)
    backend.release(pod={"serviceAccountName": "tariffs-reader"})
    visitors.fails(30)


@scenario(
    root=["scaled-to-zero", "dependency-failing"],
    about=["data/session-store"],
    never=["readiness-probe-failing", "selector-mismatch"],
    innocent=["id/audit-export"],
)
def probe_follows_database() -> None:
    """A 503, from no endpoints, from a probe that checks a Redis that was scaled away."""
    decoys.crash_looping("id", "audit-export")
    store = redis("data", "session-store")
    checks = {"readinessProbe": probe("/readyz", timeoutSeconds=5)}
    app = serve("id", "login", env={"REDIS_ADDR": "session-store.data:6379"}, container=checks)
    visitors = visit(app, RATE=3)
    stays_healthy(visitors)
    store.scale(0)
    app.saw_event("statuscode: 503")
    visitors.fails(60, then=12)


@scenario(root=["dependency-failing/credentials"], about=["loyalty/points"], never=["application-error"])
def password_rotated() -> None:
    """Redis gets a new password, and its caller keeps the old one."""
    store = redis("loyalty", "redis", "--requirepass", "staged-2025")
    app = serve("loyalty", "points", env={"REDIS_ADDR": "redis:6379", "REDIS_PASSWORD": "staged-2025"})
    visitors = visit(app, RATE=3)
    stays_healthy(visitors)
    tell(store, "AUTH staged-2025\nCONFIG SET requirepass staged-2026")
    visitors.fails(30)


@scenario(
    root=["dependency-failing/read-only"],
    about=["cache/counters"],
    never=["application-error"],
    innocent=["limits/throttle", "limits/stats"],
)
def database_turned_replica() -> None:
    """A failover leaves the Service on a replica, which refuses writes."""
    decoys.long_hook("limits", "stats")
    store = redis("cache", "counters")
    app = serve("limits", "throttle", port=8081, env={"REDIS_ADDR": "counters.cache.svc.cluster.local:6379"})
    caller = call(app, "api/gateway")
    stays_healthy(caller)
    tell(store, "REPLICAOF 127.0.0.1 6380")
    caller.fails(25)


@scenario(root=["dependency-failing/address"], about=["forum/threads"], never=["application-error"])
def database_port_wrong() -> None:
    """A release calls Redis on a port that its Service does not have."""
    redis("forum", "cache")
    app = serve("forum", "threads", env={"REDIS_ADDR": "cache:6379"}, strategy=SURGE_FIRST)
    visitors = visit(app, RATE=3)
    stays_healthy(visitors)
    app.release(env={"REDIS_ADDR": "cache:6380"})
    visitors.fails(30)


@scenario(
    root=["selector-mismatch", "image-pull-failed"],
    about=["air/checkin", "air/baggage"],
    also=["selector-mismatch", "image-pull-failed"],
    innocent=["air/lounge"],
)
def two_faults_behind_one_page() -> None:
    """Two Services of one site break within seconds, for unrelated reasons."""
    decoys.crash_looping("air", "lounge")
    checkin, baggage = serve("air", "checkin"), serve("air", "baggage", port=8090, strategy=RECREATE)
    first, second = visit(checkin, RATE=3), visit(baggage, RATE=3)
    stays_healthy(first, second)
    checkin.patch("service", {"selector": {"app": "check-in"}})
    sleep(3)
    baggage.change(image="registry.lab/app:v2.3.l")
    second.fails(45)
