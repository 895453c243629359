"""Names that do not resolve, for each reason in turn."""

from tests.lab.cluster import HUB, apply
from tests.lab.objects import COREFILE, resource
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import freeze
from tests.lab.scenarios.workloads import SURGE_FIRST, Workload, call, serve, stays_healthy, visit

COREDNS = Workload("kube-system", "coredns")
CLUSTER_DNS = ["kube-system/coredns", "kube-system/kube-dns"]


def frontend_of(backend: Workload, space: str, name: str, url: str) -> Workload:
    backend.ready()
    return serve(space, name, port=3000, env={"UPSTREAM": url}, strategy=SURGE_FIRST)


@scenario(
    root=["dns-unavailable"],
    about=CLUSTER_DNS,
    never=["dns-name-not-found", "policy-blocks-dns"],
    innocent=["wms/labels"],
    proxy_mode="nftables",
    spoils_cluster=True,
)
def coredns_scaled_away() -> None:
    decoys.crash_looping("wms", "labels")
    app = serve("wms", "bins")
    callers = call(app, "wms/scanner", RATE=1), call(app, "dispatch/planner", RATE=1)
    stays_healthy(*callers)
    COREDNS.scale(0)
    callers[0].fails(12)


@scenario(root=["dns-upstream-failing"], about=CLUSTER_DNS, never=["dns-name-not-found"], spoils_cluster=True)
def coredns_forwards_to_itself() -> None:
    """A Corefile edit makes a loop, and CoreDNS exits each time that it notices."""
    caller = call(serve("polls", "votes"), "polls/tally")
    stays_healthy(caller)
    looping = COREFILE.replace("/etc/resolv.conf", "127.0.0.1")
    apply(resource("v1", "ConfigMap", "kube-system", "coredns", data={"Corefile": looping}))
    COREDNS.delete_pods()
    COREDNS.restarted(2)
    caller.fails(15)


@scenario(
    root=["dns-upstream-failing"],
    about=CLUSTER_DNS,
    never=["dns-unavailable", "dns-name-not-found", "ndots-amplification"],
    innocent=["fx/hedger"],
    spoils_cluster=True,
)
def upstream_resolver_silent() -> None:
    """Outside names fail once the cache runs out, while cluster names go on resolving."""
    decoys.unpullable("fx", "hedger")
    app = serve("fx", "book")
    outside = call(app, "fx/rate-feed", "http://api.example.com/api/rates", RATE=1)
    stays_healthy(outside, call(app, "fx/trader", RATE=1))
    freeze("upstream-dns")
    outside.fails(12)


@scenario(
    root=["dns-name-not-found"],
    about=["shopfront/web"],
    never=["application-error", "dns-unavailable", "ndots-amplification"],
    innocent=["catalog/*"],
)
def short_name_across_namespaces() -> None:
    """A release drops the namespace from its backend's name, and answers 500."""
    backend = serve("catalog", "products")
    decoys.crash_looping("catalog", "reindex")
    app = frontend_of(backend, "shopfront", "web", "http://products.catalog/api/products")
    visitors = visit(app, RATE=2)
    stays_healthy(visitors)
    app.release(env={"UPSTREAM": "http://products/api/products"})
    visitors.fails(25)


@scenario(
    root=["pod-dns-misconfigured"],
    about=["social/timeline"],
    never=["dns-name-not-found", "dns-unavailable", "application-error"],
    innocent=["social/follows"],
)
def dns_policy_default() -> None:
    """`dnsPolicy: Default` is not the default: it uses the node's resolver."""
    backend = serve("social", "follows")
    app = frontend_of(backend, "social", "timeline", "http://follows.social.svc.cluster.local/api/follows")
    visitors = visit(app, "traefik-json", RATE=3)
    stays_healthy(visitors)
    backend.release()
    app.change(pod={"dnsPolicy": "Default"})
    visitors.fails(30)


@scenario(root=["pod-dns-misconfigured"], about=["sync/agent"], never=["dns-name-not-found"], innocent=["sync/gc"])
def own_nameserver_only() -> None:
    """The caller is given the company's resolver, and loses the cluster's."""
    decoys.stuck_pod("sync", "gc")
    caller = call(serve("sync", "store", port=9000, service_port=9000), "sync/agent")
    stays_healthy(caller)
    caller.change(pod={"dnsPolicy": "None", "dnsConfig": {"nameservers": [HUB], "searches": ["corp.example.com"]}})
    caller.settled()
    caller.fails(20)
