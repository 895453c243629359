"""NetworkPolicy, as the API defines it.

A pod is isolated in a direction once a policy selects it and lists that direction. Allow rules then add up, and there
is no deny. Some matches depend on the plugin or on data that a bundle lacks, so a match may be None: it cannot be told.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Literal

from kpost.kube.objects import NetworkPolicy, PodSpec
from kpost.kube.objects.meta import LabelSelector
from kpost.kube.objects.network import IpBlock, Peer, PolicyRule
from kpost.kube.ports import EVERY_PORT, LAST_PORT, Ports, contains, union
from kpost.kube.selectors import selects

Direction = Literal["Ingress", "Egress"]
NamedPorts = Mapping[tuple[str, str], int]  # By name and protocol.
NAME_LABEL = "kubernetes.io/metadata.name"  # Every namespace has it.


@dataclass(frozen=True)
class Party:
    """One end of a connection. None stands for what is not known."""

    namespace: str | None  # None: outside the cluster.
    labels: Mapping[str, str] | None = None
    namespace_labels: Mapping[str, str] | None = None
    address: str | None = None
    named_ports: NamedPorts = field(default_factory=dict)
    host_network: bool = False


def named_ports(spec: PodSpec) -> dict[tuple[str, str], int]:
    ports = (port for _, container in spec.running_containers() for port in container.ports)
    return {(port.name, port.protocol): port.container_port for port in ports if port.name}


def directions(policy: NetworkPolicy) -> tuple[str, ...]:
    return policy.spec.policy_types or (("Ingress", "Egress") if policy.spec.egress else ("Ingress",))


def rules_of(policy: NetworkPolicy, direction: Direction) -> tuple[PolicyRule, ...]:
    return policy.spec.ingress if direction == "Ingress" else policy.spec.egress


def peers_of(rule: PolicyRule, direction: Direction) -> tuple[Peer, ...]:
    return rule.from_ if direction == "Ingress" else rule.to


def isolates(policy: NetworkPolicy, direction: Direction, party: Party) -> bool:
    return (
        party.namespace == policy.namespace
        and direction in directions(policy)
        and bool(_selects(policy.spec.pod_selector, party.labels))
    )


def ports_of(rule: PolicyRule, names: NamedPorts) -> Ports:
    """`names` are the destination's, whichever the rule's direction."""
    if not rule.ports:
        return EVERY_PORT
    spans = []
    for entry in rule.ports:
        if entry.port is None:
            spans.append((entry.protocol, 1, LAST_PORT))
        elif isinstance(entry.port, int):
            spans.append((entry.protocol, entry.port, max(entry.port, entry.end_port or 0)))
        elif number := names.get((entry.port, entry.protocol)):
            spans.append((entry.protocol, number, number))
    return union(spans)


def covers(peer: Peer, home: str, party: Party) -> bool | None:
    """Whether a peer of a policy in the namespace `home` takes in a party."""
    if peer.ip_block:
        inside = in_block(peer.ip_block, party.address) if party.address else None
        # Calico matches pods' and nodes' addresses against blocks, and Cilium does not.
        return inside if party.namespace is None or inside is False else None
    if party.namespace is None:
        return False
    space = covers_namespace(peer, home, party.namespace, party.namespace_labels)
    pod = _selects(peer.pod_selector or LabelSelector(), party.labels)
    if space is False or pod is False:
        return False
    # Most plugins see a pod on the host's network as its node, but the API leaves that open.
    return True if space and pod and not party.host_network else None


def covers_namespace(peer: Peer, home: str, name: str, labels: Mapping[str, str] | None) -> bool | None:
    if peer.namespace_selector is None:
        return name == home
    if labels is None and keys_of(peer.namespace_selector) - {NAME_LABEL}:
        return None
    return selects(peer.namespace_selector, {**(labels or {}), NAME_LABEL: name})


def admits(
    policies: Iterable[NetworkPolicy], direction: Direction, source: Party, destination: Party, protocol: str, port: int
) -> bool | None:
    """Whether any rule of the policies that isolate one end lets a connection through."""
    other = source if direction == "Ingress" else destination
    matches: set[bool | None] = set()
    for policy in policies:
        for rule in rules_of(policy, direction):
            if contains(ports_of(rule, destination.named_ports), protocol, port):
                matches |= {covers(peer, policy.namespace, other) for peer in peers_of(rule, direction)} or {True}
    return True if True in matches else None if None in matches else False


def in_block(block: IpBlock, address: str) -> bool:
    return in_range(block.cidr, address) and not any(in_range(hole, address) for hole in block.except_)


def in_range(cidr: str, address: str) -> bool:
    try:
        return ip_address(address) in ip_network(cidr, strict=False)
    except ValueError:
        return False


def keys_of(selector: LabelSelector) -> set[str]:
    return {*selector.match_labels, *(requirement.key for requirement in selector.match_expressions)}


def _selects(selector: LabelSelector, labels: Mapping[str, str] | None) -> bool | None:
    return None if labels is None and keys_of(selector) else selects(selector, labels or {})
