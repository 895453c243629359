"""Correct objects, and nodes that do something else with the packets."""

from time import sleep

from tests.lab.cluster import on_node
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import freeze, hold
from tests.lab.scenarios.workloads import SURGE_FIRST, Workload, call, on, serve, start, stays_healthy, visit

STALE_RULES = ["proxy-rules-stale", "component-down/kube-proxy"]
ONE_SOCKET_RESOLVER = """
import socket, time
header = bytes.fromhex("000101000001000000000000")
query = header + b"\\x0akubernetes\\x07default\\x03svc\\x07cluster\\x05local\\0\\0\\1\\0\\1"
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", 41953))
udp.connect(("10.96.0.10", 53))
udp.settimeout(1)
while True:
    try:
        udp.send(query)
        udp.recv(512)
    except OSError as error:
        print("ERROR lookup kubernetes.default.svc.cluster.local on 10.96.0.10:53 failed:", error)
    time.sleep(0.5)
"""


@scenario(
    root=["endpoints-stale"],
    about=["music/playlists"],
    never=["proxy-rules-stale", "pod-network-broken"],
    innocent=["music/lyrics"],
    spoils_cluster=True,
)
def controller_manager_frozen() -> None:
    """A pod is deleted while no controller runs, so its address stays in the slice."""
    decoys.crash_looping("music", "lyrics")
    app = serve("music", "playlists", replicas=3)
    caller = call(app, "music/player", RATE=4)
    stays_healthy(caller)
    freeze("kube-controller-manager")
    app.delete_pods(at_most=1)
    caller.fails(25)


def roll_out_behind_held_proxy(app: Workload, held: str, other: str) -> None:
    stranded, served = call(app, f"{app.space}/gateway", pod=on(held)), call(app, f"{app.space}/admin", pod=on(other))
    stays_healthy(stranded, served)
    hold(held, "kube-proxy")
    app.release()
    app.settled()
    stranded.fails(20)


@scenario(
    root=STALE_RULES,
    about=["/node-2"],
    never=["endpoints-stale", "shutdown-before-drain"],
    innocent=["etl/*"],
    spoils_cluster=True,
)
def kube_proxy_held() -> None:
    """After a clean rollout, one node still sends its callers to the old pods."""
    decoys.unpullable("etl", "loader")
    roll_out_behind_held_proxy(serve("pricing", "quotes", port=8082, strategy=SURGE_FIRST), "node-2", "node-1")


@scenario(root=STALE_RULES, about=["/node-1"], never=["endpoints-stale"], proxy_mode="nftables", spoils_cluster=True)
def kube_proxy_held_nftables() -> None:
    app = serve("games", "lobby", port=7350, service_port=7350, replicas=3, strategy=SURGE_FIRST)
    roll_out_behind_held_proxy(app, "node-1", "node-2")


@scenario(
    root=["pod-network-broken"],
    about=["/node-2"],
    never=["node-unreachable", "policy-blocks-ingress"],
    innocent=["news/allow-cluster", "news/headlines"],
    spoils_cluster=True,
)
def cross_node_traffic_dropped() -> None:
    """Pods on node-2 pass their probes and answer their neighbours, but not the ingress on node-1."""
    far = serve("news", "comments", pod=on("node-2"))
    near = serve("news", "headlines", port=3000, pod=on("node-1"))
    decoys.harmless_policy(far, "allow-cluster")
    visitors = visit(far, RATE=3)
    local = call(far, "news/moderator", f"http://{far.pods()[0]['status']['podIP']}:8080/api/queue", pod=on("node-2"))
    stays_healthy(visitors, visit(near, RATE=3), local)
    chain = "type filter hook forward priority -9; iifname eth0 ip saddr 10.244.1.0/24 drop;"
    on_node("node-2", f"nft 'table ip fabric {{ chain forward {{ {chain} }}; }}'")
    visitors.fails(30)


@scenario(
    root=["conntrack-fault/stale-udp"],
    about=["/node-2"],
    never=["dns-unavailable", "dns-upstream-failing", "proxy-rules-stale"],
    conntrack=True,
    spoils_cluster=True,
)
def udp_flow_pinned_to_old_pod() -> None:
    """A resolver with one socket keeps its flow to a CoreDNS pod that is gone.

    This kube-proxy clears such flows, so the entry is put back by hand once its rules are right.
    """
    command = {"command": ["python3", "-u", "-c", ONE_SOCKET_RESOLVER]}
    resolver = start("edge", "router", image="client:1", replicas=1, container=command, pod=on("node-2"))
    stays_healthy(resolver, call(serve("edge", "assets"), "edge/warmer", pod=on("node-2"), RATE=1))
    coredns = Workload("kube-system", "coredns")
    source, old = resolver.pods()[0]["status"]["podIP"], coredns.pods()[0]["status"]["podIP"]
    coredns.restart()
    coredns.settled()
    sleep(2)
    flow = f"-p udp -s {source} -d 10.96.0.10 --sport 41953 --dport 53"
    on_node("node-2", "kill -STOP $(cat /run/kube-proxy.pid)")
    on_node("node-2", f"conntrack -D {flow}; conntrack -I {flow} --dst-nat {old}:53 -t 120")
    resolver.fails(14)
