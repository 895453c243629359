"""Rollouts whose new pods are sound, and not yet serving when they are needed."""

from time import sleep

from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import ALL_AT_ONCE
from tests.lab.scenarios.workloads import RECREATE, SURGE_FIRST, Workload, call, serve, stays_healthy, visit

NO_PROBE = {"readinessProbe": None}


def warm_up(app: Workload, seconds: int) -> None:
    app.ready()
    sleep(seconds + 2)


@scenario(
    root=["ready-before-listening"],
    about=["search/query"],
    never=["shutdown-before-drain", "target-port-mismatch"],
    innocent=["search/indexer"],
)
def no_readiness_probe() -> None:
    """New pods count as ready ten seconds before they listen."""
    app = serve("search", "query", port=9200, env={"WARMUP_S": 10}, container=NO_PROBE, strategy=SURGE_FIRST)
    decoys.crash_looping("search", "indexer")
    warm_up(app, 10)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release()
    visitors.fails(15, then=15)


@scenario(root=["ready-before-listening"], about=["ads/bidder"], never=["selector-too-broad"], innocent=["ads/billing"])
def scale_up_before_listening() -> None:
    """No rollout: added replicas pass a probe that checks nothing, and refuse their share of the calls."""
    always_passes = {"readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 3, "timeoutSeconds": 5}}
    app = serve("ads", "bidder", port=8181, env={"WARMUP_S": 12}, container=always_passes)
    neighbour = serve("ads", "billing")
    warm_up(app, 12)
    caller = call(app, "ads/exchange", "http://bidder/api/bid", RATE=4)
    stays_healthy(caller)
    neighbour.release()
    app.scale(5)
    caller.fails(12, then=18)


@scenario(
    root=["rollout-drops-capacity"],
    about=["hr/payroll"],
    never=["readiness-probe-failing", "ready-before-listening"],
    innocent=["hr/org-chart", "tools/*"],
)
def recreate_with_warm_up() -> None:
    """Recreate stops every pod, and the new ones take 16 seconds to start."""
    app = serve("hr", "payroll", replicas=3, env={"WARMUP_S": 16}, strategy=RECREATE)
    neighbour = serve("hr", "org-chart", port=3000)
    decoys.never_ready("tools", "sonar")
    visitors = visit(app)
    stays_healthy(visitors)
    neighbour.release()
    app.release()
    app.settled()
    visitors.fails(40)


@scenario(
    root=["rollout-drops-capacity"],
    about=["geo/tiles"],
    never=["readiness-probe-failing"],
    innocent=["geo/allow-cluster"],
    audit_log=True,
)
def all_replicas_unavailable() -> None:
    """`maxUnavailable: 100%` does the same behind Traefik, a moment after a policy that blocks nothing."""
    app = serve("geo", "tiles", port=8088, replicas=4, env={"WARMUP_S": 12}, strategy=ALL_AT_ONCE)
    visitors = visit(app, "traefik-common")
    stays_healthy(visitors)
    decoys.harmless_policy(app, "allow-cluster")
    app.release()
    app.settled()
    visitors.fails(8)
