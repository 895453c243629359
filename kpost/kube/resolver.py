"""How a pod turns a name into DNS queries, and what a Corefile does with them."""

import re
from dataclasses import dataclass
from ipaddress import ip_address

from kpost.kube.objects import PodSpec

DEFAULT_DOMAIN = "cluster.local"
QUERY_TYPES = 2  # A resolver asks for A and AAAA.


@dataclass(frozen=True)
class Resolver:
    """A resolv.conf. What the node adds to it is not known, and left out."""

    policy: str  # ClusterFirst, Default or None, as it takes effect.
    nameservers: tuple[str, ...]  # Those of its own: the kubelet's come first, except under None.
    searches: tuple[str, ...]
    ndots: int

    def candidates(self, name: str) -> list[str]:
        """The names that glibc asks for, in order. With enough dots, musl asks for the first alone."""
        if name.endswith("."):
            return [name[:-1]]
        searched = [f"{name}.{domain}" for domain in self.searches]
        return [name, *searched] if name.count(".") >= self.ndots else [*searched, name]

    def queries(self, name: str, answer: str | None) -> int:
        """What one lookup costs, if `answer` is the first candidate that exists."""
        candidates = self.candidates(name)
        return QUERY_TYPES * (candidates.index(answer) + 1 if answer in candidates else len(candidates))


def resolver_of(spec: PodSpec, namespace: str, domain: str = DEFAULT_DOMAIN) -> Resolver:
    policy = spec.dns_policy or "ClusterFirst"
    if policy == "ClusterFirst" and spec.host_network:
        policy = "Default"
    elif policy == "ClusterFirstWithHostNet":
        policy = "ClusterFirst"
    searches = [f"{namespace}.svc.{domain}", f"svc.{domain}", domain] if policy == "ClusterFirst" else []
    ndots = 5 if policy == "ClusterFirst" else 1
    config = spec.dns_config
    for option in config.options if config else ():
        if option.name == "ndots" and re.fullmatch(r"[0-9]{1,2}", option.value or ""):
            ndots = min(int(option.value or ""), 15)
    searches += [search.rstrip(".") for search in config.searches] if config else []
    return Resolver(policy, config.nameservers if config else (), tuple(dict.fromkeys(searches)), ndots)


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return "%" not in host  # An IPv6 zone may hold any text, and addresses go into printed commands.


@dataclass(frozen=True)
class Corefile:
    domain: str = DEFAULT_DOMAIN
    upstreams: tuple[str, ...] = ()
    invents_names: bool = False  # A plugin answers for names that no Service has.


def read_corefile(text: str) -> Corefile:
    text = re.sub(r"#.*", "", text)
    domain = re.search(r"(?m)^[ \t]*kubernetes[ \t]+([\w.-]+)", text)
    upstreams = [word for line in re.findall(r"(?m)^[ \t]*forward[ \t]+\S+([^{\n]*)", text) for word in line.split()]
    invents = re.search(r"(?m)^[ \t]*(rewrite|template|file|hosts)\b(?![ \t]+/etc/coredns/NodeHosts)", text)
    return Corefile(domain[1].rstrip(".") if domain else DEFAULT_DOMAIN, tuple(upstreams), bool(invents))
