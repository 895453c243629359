"""Rollouts that lose requests or never finish, and one that does neither."""

from time import sleep

from tests.lab.cluster import NODES, apply, kubectl, on_node
from tests.lab.objects import deployment, namespace, rolled_out
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import ALL_AT_ONCE, GRACEFUL, publish, release


def full_nodes_of_trade_api(replicas: int, finalizers: list[str] | None) -> None:
    container = {
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", "sleep 60"]}}},
        "resources": {"requests": {"memory": f"{23000 * len(NODES) // replicas}Mi"}},
    }
    api = deployment(
        "trade", "trade-api", replicas=replicas, container=container, finalizers=finalizers, strategy=ALL_AT_ONCE
    )
    publish("trade", "trade-api", api)
    sleep(20)


@scenario(
    root=["finalizer-stuck", "prestop-exceeds-grace", "rollout-drops-capacity"],
    about=["trade/trade-api", "trade/cleanup-controller"],
    also=["finalizer-stuck", "prestop-exceeds-grace", "rollout-drops-capacity"],
    never=["container-kill-failed", "node-unreachable", "unschedulable"],
    not_for_errors=["finalizer-stuck"],
    termination={"grace_seconds": 30, "prestop_seconds": 60, "finalizers": ["example.com/cleanup"]},
)
def stuck_terminating() -> None:
    """20 pods with a finalizer that nobody removes and a 60 s preStop in 30 s of grace, on full nodes."""
    apply(namespace("trade"), deployment("trade", "cleanup-controller", replicas=1, env={"REQUIRED_ENV": "LEDGER_URL"}))
    full_nodes_of_trade_api(20, ["example.com/cleanup"])
    release("trade", "trade-api")
    sleep(150)


@scenario(
    root=["container-kill-failed"],
    about=["trade/trade-api", "/node-*"],
    never=["finalizer-stuck", "unschedulable"],
    termination={"grace_seconds": 30, "prestop_seconds": 60, "finalizers": []},
)
def hung_runtime() -> None:
    """The same rollout without a finalizer, while the old pods' shims hang: containers outlive their deadline."""
    full_nodes_of_trade_api(6, None)
    for node in NODES:
        on_node(node, "kill -STOP $(ps -eo ppid,args | awk '/[a]pp.server.py/ {print $1}')")
    release("trade", "trade-api")
    sleep(170)


@scenario(root=["shutdown-before-drain"], about=["shop/cart"], never=["application-error"])
def shutdown_race() -> None:
    """No preStop, and the process exits on SIGTERM before the ingress has learnt that it is leaving."""
    publish("shop", "cart", deployment("shop", "cart", replicas=1, env={"WORK_S": 0.3}))
    for _restart in range(3):
        sleep(20)
        kubectl("-n", "shop", "rollout", "restart", "deployment/cart")
        rolled_out("shop", "cart")
    sleep(25)


@scenario(root=[])
def clean_rollout() -> None:
    """The control: a rollout that drains properly and loses no request."""
    publish("shop", "cart", deployment("shop", "cart", container=GRACEFUL, env={"DRAIN_S": 2}))
    sleep(15)
    release("shop", "cart")
    rolled_out("shop", "cart")
    sleep(25)
