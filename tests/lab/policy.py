"""Drops the packets that the cluster's NetworkPolicies forbid, as a CNI would.

The lab's CNI enforces nothing, so a scenario calls `enforce()` after it changes pods or policies.
It knows matchLabels and declared, numeric ports only: it makes symptoms, and is no reference for policy semantics.
"""

from itertools import permutations

from tests.lab.cluster import NODES, listed, run
from tests.lab.objects import Object


def selects(selector: Object, found: Object) -> bool:
    return selector.get("matchLabels", {}).items() <= found["metadata"].get("labels", {}).items()


def declared_ports(pod: Object) -> list[tuple[str, int]]:
    return [(p["protocol"], p["containerPort"]) for c in pod["spec"]["containers"] for p in c.get("ports", [])]


def enforce() -> None:
    spaces = {space["metadata"]["name"]: space for space in listed("namespaces")}
    policies = listed("networkpolicies")
    pods = [pod for pod in listed("pods") if pod["status"].get("podIP")]

    def allows(pod: Object, direction: str, other: Object, port: tuple[str, int]) -> bool:
        home, away = pod["metadata"]["namespace"], other["metadata"]["namespace"]

        def covers(peer: Object) -> bool:
            space = selects(peer["namespaceSelector"], spaces[away]) if "namespaceSelector" in peer else home == away
            return space and selects(peer.get("podSelector", {}), other)

        specs = [p["spec"] for p in policies if p["metadata"]["namespace"] == home]
        specs = [s for s in specs if direction in s["policyTypes"] and selects(s["podSelector"], pod)]
        peers = "from" if direction == "Ingress" else "to"
        return not specs or any(
            (not rule.get(peers) or any(map(covers, rule[peers])))
            and (not rule.get("ports") or port in [(p["protocol"], p["port"]) for p in rule["ports"]])
            for spec in specs
            for rule in spec.get(direction.lower(), [])
        )

    drops = [
        f"ip saddr {a['status']['podIP']} ip daddr {b['status']['podIP']} {port[0].lower()} dport {port[1]} drop"
        for a, b in permutations(pods, 2)
        for port in declared_ports(b)
        if not (allows(a, "Egress", b, port) and allows(b, "Ingress", a, port))
    ]
    chain = "\n".join(["type filter hook forward priority -5", "ct state established,related accept", *drops])
    table = f"table ip cni {{}}\ndelete table ip cni\ntable ip cni {{ chain policy_drops {{\n{chain}\n}}\n}}\n"
    for node in NODES:
        run("ssh", node, "nft -f -", stdin=table)
