"""Nodes and cluster components that stop working."""

import json
from time import sleep

from tests.lab.cluster import NAME, RUN, kubectl, run, wait_for
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import freeze, hold
from tests.lab.scenarios.workloads import RECREATE, call, on, preferably_on, serve, start, stays_healthy, visit

IMPATIENT = {
    "tolerations": [
        {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}
        for state in ("unreachable", "not-ready")
    ]
}


def node_shows(node: str, text: str) -> None:
    wait_for(f"{text} on {node}", lambda: text in kubectl("get", "node", node, "-o", "json"))


def unplug(node: str) -> None:
    run("ip", "-n", f"{NAME}-hub", "link", "set", node, "down")


@scenario(
    root=["node-unreachable"],
    about=["/node-2"],
    never=["container-kill-failed", "finalizer-stuck", "pod-network-broken"],
    innocent=["analytics/*"],
    spoils_cluster=True,
)
def node_unplugged() -> None:
    """A StatefulSet's only pod is evicted from a silent node, and stays Terminating."""
    decoys.unplaceable("analytics", "embedder")
    pod = preferably_on("node-2") | IMPATIENT | {"terminationGracePeriodSeconds": 10}
    app = serve("auth", "sessions", kind="StatefulSet", replicas=1, pod=pod)
    visitors = visit(app, RATE=3)
    stays_healthy(visitors)
    unplug("node-2")
    wait_for("eviction", lambda: "deletionTimestamp" in app.pods()[0]["metadata"])
    visitors.fails(50, then=22)


@scenario(root=["node-not-ready/network"], about=["/node-2"], never=["node-unreachable"], spoils_cluster=True)
def cni_config_removed() -> None:
    """The node loses its CNI configuration, and evicts pods that can run nowhere else."""
    app = serve("video", "origin", pod=on("node-2") | IMPATIENT)
    visitors = visit(app)
    stays_healthy(visitors)
    (RUN / "node-2/cni/10-lab.conflist").unlink()
    node_shows("node-2", "NetworkPluginNotReady")
    visitors.fails(40, then=12)


@scenario(root=["component-down/runtime"], about=["/node-2"], never=["node-unreachable"], spoils_cluster=True)
def runtime_stopped() -> None:
    """containerd is down on the node that holds the app, and a restart cannot finish."""
    app = serve("mail", "relay", pod=on("node-2"), strategy=RECREATE)
    visitors = visit(app, RATE=3)
    stays_healthy(visitors)
    hold("node-2", "containerd")
    node_shows("node-2", "container runtime is down")
    app.restart()
    visitors.fails(40, then=12)


@scenario(root=["component-down/scheduler"], about=["*"], never=["unschedulable"], spoils_cluster=True)
def scheduler_stopped() -> None:
    """New pods stay Pending with no condition and no event."""
    app = serve("forms", "intake", replicas=3, strategy=RECREATE)
    visitors = visit(app, RATE=2)
    stays_healthy(visitors)
    freeze("kube-scheduler")
    app.release()
    visitors.fails(20, then=60)


@scenario(
    root=["sandbox-create-failed/no-address"],
    about=["iot/ingest", "/node-*"],
    innocent=["iot/firmware"],
    spoils_cluster=True,
)
def pod_addresses_exhausted() -> None:
    """Each node's address range shrinks to what other pods already hold."""
    collectors = start("iot", "collector", kind="DaemonSet")
    collectors.ready()
    decoys.long_hook("iot", "firmware")
    app = serve("iot", "ingest", strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    for pod in collectors.pods():
        taken = pod["status"]["podIP"]
        file = RUN / pod["spec"]["nodeName"] / "cni/10-lab.conflist"
        config = json.loads(file.read_text())
        config["plugins"][0]["ipam"] |= {"rangeStart": taken, "rangeEnd": taken}
        file.write_text(json.dumps(config))
    sleep(2)
    app.release()
    app.saw_event("no IP addresses available")
    visitors.fails(40, then=12)


@scenario(
    root=["node-unreachable"],
    about=["/node-2"],
    never=["pod-network-broken", "endpoints-stale", "proxy-rules-stale"],
    spoils_cluster=True,
)
def node_lost_and_replaced() -> None:
    """Calls time out until the node is given up and its pods start on the other one."""
    app = serve("stock", "levels", port=8090, pod=preferably_on("node-2") | IMPATIENT)
    caller = call(app, "stock/picker", pod=on("node-1"))
    stays_healthy(caller)
    unplug("node-2")
    node_shows("node-2", "NodeStatusUnknown")
    app.ready()
    wait_for("replacements", lambda: len(app.pods()) == 4)
    app.ready()
    caller.fails(30)
