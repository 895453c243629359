"""NetworkPolicies that drop more than their authors meant."""

from tests.lab.objects import Object
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import policy
from tests.lab.scenarios.workloads import call, serve, stays_healthy, visit


def in_namespace(name: str) -> Object:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def pods_of(name: str) -> Object:
    return {"podSelector": {"matchLabels": {"app": name}}}


DNS = {"to": [in_namespace("kube-system")], "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53}]}


@scenario(
    root=["policy-blocks-egress"],
    about=["billing/invoicer-egress", "billing/invoicer"],
    never=["policy-blocks-dns", "policy-blocks-ingress"],
    innocent=["tax/allow-cluster", "billing/dunning"],
    proxy_mode="nftables",
)
def egress_allows_service_port() -> None:
    """The policy allows the Service's port 80, and the packets go to the pods' port 8443."""
    decoys.crash_looping("billing", "dunning")
    app = serve("tax", "rates", port=8443)
    decoys.harmless_policy(app, "allow-cluster")
    caller = call(app, "billing/invoicer")
    stays_healthy(caller)
    rules = [DNS, {"to": [in_namespace("tax")], "ports": [{"port": 80}]}]
    policy("billing", "invoicer-egress", {"app": "invoicer"}, policyTypes=["Egress"], egress=rules)
    caller.fails(20)


@scenario(
    root=["policy-blocks-ingress"],
    about=["clinic/same-namespace-only", "clinic/booking"],
    never=["pod-network-broken", "policy-blocks-egress"],
    innocent=["pharmacy/*"],
)
def policy_forgets_ingress_controller() -> None:
    """Callers in the namespace get through; the ingress controller does not."""
    app, neighbour = serve("clinic", "booking", port=4567), serve("pharmacy", "refills")
    visitors = visit(app, RATE=3)
    stays_healthy(visitors, call(app, "clinic/reminders"))
    neighbour.release()
    policy("clinic", "same-namespace-only", {}, ingress=[{"from": [{"podSelector": {}}]}])
    visitors.fails(25)


@scenario(
    root=["policy-blocks-dns"],
    about=["loans/restrict-egress", "loans/frontend"],
    never=["dns-unavailable", "application-error", "policy-blocks-egress"],
    innocent=["ci/*"],
)
def dns_allowed_over_tcp_only() -> None:
    """Port 53 with no protocol means TCP. The frontend's lookups time out, and it answers 500."""
    decoys.failed_job("ci", "smoke-test")
    backend = serve("loans", "offers")
    backend.ready()
    app = serve("loans", "frontend", port=3000, env={"UPSTREAM": "http://offers/api/offers"})
    visitors = visit(app, RATE=2, TIMEOUT_S=40)
    stays_healthy(visitors)
    rules = [DNS | {"ports": [{"port": 53}]}, {"to": [pods_of("offers")]}]
    policy("loans", "restrict-egress", {"app": "frontend"}, policyTypes=["Egress"], egress=rules)
    visitors.fails(15)
