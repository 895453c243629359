"""Ingresses and Services that point at the wrong thing."""

from time import sleep

from tests.lab.cluster import apply
from tests.lab.objects import ingress, service
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.workloads import SURGE_FIRST, call, on, serve, start, stays_healthy, visit


@scenario(
    root=["selector-too-broad"],
    about=["orders/orders"],
    never=["ready-before-listening", "target-port-mismatch"],
    innocent=["reports/*"],
)
def worker_joins_service() -> None:
    """A new queue worker carries the Service's only label, and listens on nothing."""
    decoys.crash_looping("reports", "rollup")
    labels = {"app": "orders", "component": "api"}
    app = serve("orders", "orders", port=8000, replicas=3, labels=labels)
    caller = call(app, "storefront/web", RATE=4)
    stays_healthy(caller)
    idle = {"command": ["sh", "-c", "echo INFO consuming from order-events; sleep 9999"]}
    start(
        "orders", "orders-worker", image="client:1", replicas=2, labels=labels | {"component": "worker"}, container=idle
    )
    caller.fails(25)


@scenario(
    root=["selector-mismatch"],
    about=["learn/courses"],
    never=["scaled-to-zero", "ingress-backend-missing"],
    innocent=["learn/courses-old", "learn/grader"],
    proxy_mode="nftables",
)
def selector_gains_label() -> None:
    """A chart upgrade adds a label to the selector, but not to the pods."""
    decoys.abandoned_service("learn", "courses-old")
    decoys.crash_looping("learn", "grader")
    app = serve("learn", "courses", port=3000, replicas=3)
    visitors = visit(app)
    stays_healthy(visitors)
    app.patch("service", {"selector": {"app.kubernetes.io/instance": "courses-prod"}})
    visitors.fails(50)


@scenario(root=["selector-mismatch"], about=["events/tickets"], innocent=["events/seating"], audit_log=True)
def selector_switched_and_back() -> None:
    """A blue-green switch to a colour that is not deployed, undone before the dump."""
    app = serve("events", "tickets", labels={"app": "tickets", "slot": "blue"})
    neighbour = serve("events", "seating")
    app.patch("service", {"selector": {"slot": "blue"}})
    visitors = visit(app, "traefik-json")
    stays_healthy(visitors)
    app.patch("service", {"selector": {"slot": "green"}})
    neighbour.release()
    visitors.fails(40, then=2)
    app.patch("service", {"selector": {"slot": "blue"}})
    visitors.fails(40, then=12)


@scenario(
    root=["target-port-mismatch/name"],
    about=["fleet/tracker"],
    never=["selector-mismatch", "shutdown-before-drain"],
    innocent=["fleet/route-planner"],
)
def port_renamed() -> None:
    """A release renames the container's port, and the Service still asks for the old name."""
    decoys.unpullable("fleet", "route-planner")
    app = serve("fleet", "tracker", port=8085, target="http", strategy=SURGE_FIRST)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release(ports=[{"containerPort": 8085, "name": "web"}], readinessProbe={"httpGet": {"port": "web"}})
    visitors.fails(50)


@scenario(root=["target-port-mismatch/protocol"], about=["metrics/gateway"], innocent=["metrics/allow-cluster"])
def service_turned_udp() -> None:
    app = serve("metrics", "gateway", port=9091, service_port=9091)
    decoys.harmless_policy(app, "allow-cluster")
    caller = call(app, "jobs/pusher")
    stays_healthy(caller)
    app.patch("service", {"ports": [{"name": "http", "port": 9091, "targetPort": 9091, "protocol": "UDP"}]})
    caller.fails(20)


@scenario(
    root=["target-port-mismatch/port"],
    about=["cms/articles"],
    never=["ready-before-listening", "shutdown-before-drain"],
    innocent=["cms/sitemap"],
)
def release_moves_port() -> None:
    """The app and its probe move to 8000, and the Service stays on 5000."""
    decoys.failed_job("cms", "sitemap")
    app = serve("cms", "articles", port=5000, strategy=SURGE_FIRST)
    visitors = visit(app, "traefik-common")
    stays_healthy(visitors)
    app.release(env={"PORT": 8000}, ports=[{"$patch": "replace"}, {"containerPort": 8000, "name": "http"}])
    visitors.fails(50)


@scenario(root=["ingress-backend-missing"], about=["portal/account"], never=["selector-mismatch"], innocent=["qa/*"])
def service_renamed() -> None:
    """The Service is made again under a new name, and the Ingress keeps the old one."""
    decoys.never_ready("qa", "mock-bank")
    app = serve("portal", "account")
    visitors = visit(app)
    stays_healthy(visitors)
    apply(service("portal", "account-http", selector={"app": "account"}))
    app.kubectl("delete", "service", "account")
    visitors.fails(40)


@scenario(root=["ingress-backend-missing"], about=["legal/contracts"], innocent=["legal/signing"])
def ingress_names_container_port() -> None:
    """The Ingress is changed to the container's port, which is not one of the Service's."""
    app = serve("legal", "contracts", port=8081)
    neighbour = serve("legal", "signing", replicas=1)
    visitors, others = visit(app), visit(neighbour, RATE=2)
    stays_healthy(visitors, others)
    neighbour.release()
    apply(ingress("legal", "contracts", port=8081))
    visitors.fails(40)


@scenario(
    root=["no-local-endpoints"],
    about=["telemetry/agent"],
    never=["pod-network-broken", "proxy-rules-stale"],
    innocent=["apps/mailer"],
)
def local_policy_without_pod() -> None:
    """A Service turns node-local while its DaemonSet covers only one of the callers' two nodes."""
    app = serve("telemetry", "agent", kind="DaemonSet", port=4318, service_port=4318, pod=on("node-1"))
    decoys.crash_looping("apps", "mailer")
    near, far = call(app, "apps/basket", pod=on("node-1")), call(app, "apps/wishlist", pod=on("node-2"))
    stays_healthy(near, far)
    app.patch("service", {"internalTrafficPolicy": "Local"})
    far.fails(20)


@scenario(root=["keepalive-race"], about=["bank/transfers"], never=["application-error"], innocent=["bank/statements"])
def idle_connections_closed() -> None:
    """The app drops idle connections after 0.4 s and nginx keeps them for a minute. No pod changes."""
    decoys.long_hook("bank", "statements")
    app = serve("bank", "transfers", env={"KEEP_ALIVE_S": 0.4})
    apply(ingress("bank", "transfers"))
    app.kubectl("annotate", "ingress", "transfers", "nginx.ingress.kubernetes.io/connection-proxy-header=keep-alive")
    sleep(25)  # So that the errors do not coincide with the pods' start.
    visit(app, METHOD="POST", JITTER=1, RATE=7).fails(20, then=20)
