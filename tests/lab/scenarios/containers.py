"""Containers that start, and then crash, get killed or never turn ready."""

from time import sleep

from tests.lab.objects import Object
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import ALL_AT_ONCE
from tests.lab.scenarios.workloads import (
    RECREATE,
    SURGE_FIRST,
    Workload,
    call,
    probe,
    serve,
    stays_healthy,
    variables,
    visit,
)


def add_container(app: Workload, name: str, env: Object) -> None:
    extra = {"name": name, "image": "registry.lab/proxy:1.8", "env": variables(env)}
    app.change(pod={"containers": [{"name": app.name}, extra]})


@scenario(root=["oom-killed"], about=["photos/resize"], never=["crash-loop"], innocent=["photos/dedupe"])
def cache_outgrows_limit() -> None:
    decoys.crash_looping("photos", "dedupe")
    limits = {"resources": {"limits": {"memory": "64Mi"}}}
    app = serve("photos", "resize", replicas=1, env={"CACHE_KB": 800}, container=limits)
    visitors = visit(app)
    app.restarted(2)
    visitors.fails(20, then=3)


@scenario(
    root=["crash-loop/other"],
    about=["rides/matching"],
    also=["rollout-drops-capacity"],
    never=["rollout-drops-capacity"],
    innocent=["rides/heatmap", "maps/*"],
)
def release_crashes() -> None:
    """The release needs a variable that nobody set. Another workload has been crashing for longer."""
    decoys.crash_looping("rides", "heatmap")
    app, neighbour = serve("rides", "matching", replicas=3, strategy=ALL_AT_ONCE), serve("maps", "geocoder")
    visitors = visit(app)
    stays_healthy(visitors)
    neighbour.release()
    app.release(env={"REQUIRED_ENV": "SURGE_MODEL_PATH"})
    app.restarted(2)
    visitors.fails(50)


@scenario(root=["crash-loop"], about=["food/menu"], never=["image-pull-failed"], innocent=["food/photos"])
def crash_rolled_back() -> None:
    """The crashing pods are gone by the dump: only events and the old ReplicaSet tell of them."""
    decoys.unpullable("food", "photos")
    app = serve("food", "menu", strategy=RECREATE)
    visitors = visit(app, "traefik-json")
    stays_healthy(visitors)
    app.release(env={"REQUIRED_ENV": "ALLERGEN_DB"})
    app.restarted(2)
    app.kubectl("rollout", "undo", "deployment/menu")
    app.settled()
    visitors.fails(30, then=10)


@scenario(root=["crash-loop/port-conflict"], about=["vault/unsealer"], innocent=["vault/rotate"])
def sidecar_takes_port() -> None:
    """A new metrics sidecar binds the app's port first."""
    decoys.failed_job("vault", "rotate")
    app = serve("vault", "unsealer", port=9102, env={"WARMUP_S": 3}, strategy=RECREATE)
    caller = call(app, "vault/broker", RATE=0.9)
    stays_healthy(caller)
    add_container(app, "exporter", {"PORT": 9102})
    app.restarted(2)
    caller.fails(15)


@scenario(root=["liveness-probe-killing/path"], about=["notes/sync"], never=["crash-loop"], innocent=["notes/ocr"])
def liveness_path_wrong() -> None:
    """The rollout succeeds, and then every pod is killed again and again."""
    decoys.unplaceable("notes", "ocr")
    app = serve("notes", "sync", port=8384, strategy=SURGE_FIRST)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release(livenessProbe=probe("/actuator/health", initialDelaySeconds=3))
    app.restarted(2)
    visitors.fails(25)


@scenario(
    root=["liveness-probe-killing/timing"],
    about=["erp/backend"],
    never=["crash-loop", "readiness-probe-failing", "rollout-drops-capacity"],
)
def liveness_before_warm_up() -> None:
    """The release needs 40 seconds to start, and its probe allows about ten."""
    probes = {"livenessProbe": probe("/healthz", initialDelaySeconds=5, timeoutSeconds=3), "lifecycle": None}
    app = serve("erp", "backend", kind="StatefulSet", replicas=1, container=probes)
    caller = call(app, "erp/portal", RATE=0.9)
    stays_healthy(caller)
    app.release(env={"WARMUP_S": 40})
    app.restarted(2)
    caller.fails(15)


@scenario(
    root=["readiness-probe-failing/port"],
    about=["support/tickets"],
    never=["target-port-mismatch", "rollout-drops-capacity"],
    innocent=["support/chatbot"],
)
def readiness_port_wrong() -> None:
    decoys.never_ready("support", "chatbot")
    app = serve("support", "tickets", port=3000, strategy=ALL_AT_ONCE)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release(readinessProbe=probe("/healthz", 3001))
    visitors.fails(60, then=20)


@scenario(root=["readiness-probe-failing/path"], about=["infra/node-cache"], innocent=["infra/allow-cluster"])
def readiness_path_wrong() -> None:
    """A DaemonSet updates on both nodes at once."""
    everywhere = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}
    app = serve("infra", "node-cache", kind="DaemonSet", port=5001, spec=everywhere)
    decoys.harmless_policy(app, "allow-cluster")
    caller = call(app, "builds/runner", RATE=0.9)
    stays_healthy(caller)
    app.release(readinessProbe=probe("/ready"))
    caller.fails(22)


def behind_sidecar(space: str, name: str, proxy_env: Object, **options: object) -> Workload:
    """An app whose every request goes out through a proxy in its own pod."""
    env = {"UPSTREAM": "http://127.0.0.1:15001/api/egress"}
    app = serve(space, name, env=env, strategy=SURGE_FIRST, **options)
    add_container(app, "envoy-proxy", {"PORT": 15001} | proxy_env)
    app.settled()
    return app


@scenario(root=["sidecar-order/start"], about=["wallet/balance"], never=["application-error"], innocent=["wallet/kyc"])
def proxy_starts_late() -> None:
    """New pods take requests ten seconds before their proxy listens."""
    decoys.unpullable("wallet", "kyc")
    app = behind_sidecar("wallet", "balance", {"WARMUP_S": 10, "DRAIN_S": 7})
    sleep(10)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release()
    visitors.fails(12, then=15)


@scenario(root=["sidecar-order/stop"], about=["cargo/manifests"], never=["application-error"], audit_log=True)
def proxy_stops_early() -> None:
    """The proxy exits on SIGTERM, while the app sleeps in its hook and still serves lasting connections."""
    hook = {"lifecycle": {"preStop": {"sleep": {"seconds": 12}}}}
    app = behind_sidecar("cargo", "manifests", {}, container=hook)
    caller = call(app, "cargo/customs", KEEP_ALIVE=6, RATE=0.5)
    stays_healthy(caller)
    app.release()
    app.settled()
    caller.fails(15)
