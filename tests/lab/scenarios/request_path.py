"""One caller and one Service, with one fault between them and nothing else in the cluster."""

from time import sleep

from tests.lab.cluster import apply
from tests.lab.objects import client, rolled_out, service
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import policy, web_with_client


@scenario(root=["selector-mismatch"], about=["default/web"], never=["target-port-mismatch"])
def selector_typo() -> None:
    """One request a second: any faster, and the kernel's ICMP rate limit turns refusals into timeouts."""
    web_with_client(RATE=0.9)
    apply(service("default", "web", selector={"app": "wbe"}))
    sleep(25)


@scenario(root=["target-port-mismatch/port"], about=["default/web"], never=["selector-mismatch"])
def wrong_target_port() -> None:
    web_with_client()
    apply(service("default", "web", 9090))
    sleep(25)


@scenario(root=["connection-skew"], about=["default/web", "default/cli"])
def keep_alive_skew() -> None:
    """One client on one connection: a single pod of three takes every request."""
    web_with_client(KEEP_ALIVE=1, RATE=10)
    sleep(20)


@scenario(root=["ndots-amplification"], about=["default/cli"], never=["dns-name-not-found"])
def ndots() -> None:
    """Each lookup of an outside name walks the search list first."""
    apply(client("default", "cli", "http://api.example.com/api/rates"))
    rolled_out("default", "cli")
    sleep(30)


@scenario(
    root=["policy-blocks-ingress"],
    about=["default/web", "default/default-deny-ingress", "default/allow-frontend"],
    never=["policy-blocks-dns"],
)
def default_deny() -> None:
    """Ingress is denied, then allowed for role=frontend only; `cli` lacks that label."""
    web_with_client()
    policy("default", "default-deny-ingress", {}, policyTypes=["Ingress"])
    rule = {"from": [{"podSelector": {"matchLabels": {"role": "frontend"}}}], "ports": [{"port": 8080}]}
    policy("default", "allow-frontend", {"app": "web"}, ingress=[rule])
    sleep(25)


@scenario(root=["policy-blocks-dns"], about=["default/fe", "default/fe-egress"], never=["dns-unavailable"])
def egress_without_dns() -> None:
    """An egress policy allows the business port and forgets port 53."""
    web_with_client("fe", RATE=2)
    rule = {"to": [{"podSelector": {"matchLabels": {"app": "web"}}}], "ports": [{"port": 8080}]}
    policy("default", "fe-egress", {"app": "fe"}, policyTypes=["Egress"], egress=[rule])
    sleep(60)
