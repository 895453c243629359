"""Busy clusters with nothing wrong. Nothing here is stuck or unavailable, since that alone would be an incident."""

from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.policies import DNS, pods_of
from tests.lab.scenarios.steps import policy
from tests.lab.scenarios.workloads import SURGE_FIRST, call, serve, stays_healthy, visit


@scenario(audit_log=True)
def healthy_double_release() -> None:
    """Two teams release at once behind Traefik. Slow starts raise probe warnings, and a long hook lies unused."""
    decoys.long_hook("books", "isbn-lookup")
    apps = serve("books", "reviews", env={"WARMUP_S": 4}, strategy=SURGE_FIRST), serve("films", "ratings", replicas=3)
    visitors = visit(apps[0], "traefik-json", RATE=3), visit(apps[1], "traefik-json", RATE=2)
    stays_healthy(*visitors, seconds=8)
    for app in apps:
        app.release()
    for app in apps:
        app.settled()
    stays_healthy(*visitors, seconds=8)


@scenario(proxy_mode="nftables")
def healthy_under_policies() -> None:
    """Default deny with the right exceptions, an unused Service, and a finished Job."""
    decoys.abandoned_service("vets", "old-api")
    decoys.job("vets", "migrate", "echo applied 3 migrations")
    caller = call(serve("vets", "records", port=8443, replicas=3), "vets/desk", RATE=3)
    stays_healthy(caller, seconds=8)
    policy("vets", "records-in", {"app": "records"}, ingress=[{"from": [pods_of("desk")], "ports": [{"port": 8443}]}])
    policy("vets", "desk-out", {"app": "desk"}, policyTypes=["Egress"], egress=[DNS, {"to": [pods_of("records")]}])
    policy("vets", "default-deny", {}, policyTypes=["Ingress", "Egress"])
    stays_healthy(caller, seconds=20)


@scenario()
def healthy_scaling() -> None:
    """A scale-up, a scale-down and a StatefulSet's restart, beside a workload that is parked at zero."""
    serve("gym", "promo-2024", replicas=0)
    members = serve("gym", "members", kind="StatefulSet", port=5050)
    members.ready()
    app = serve("gym", "classes", env={"UPSTREAM": "http://members/api/me"})
    visitors = visit(app, RATE=3)
    stays_healthy(visitors, seconds=6)
    app.scale(5)
    members.restart()
    members.settled()
    app.scale(2)
    app.settled()
    stays_healthy(visitors, seconds=8)
