"""A NetworkPolicy drops a workload's DNS queries."""

from collections.abc import Iterator

from kpost.facts import Facts
from kpost.facts.failures import Failure
from kpost.facts.workloads import Workload
from kpost.kube.objects import Pod
from kpost.kube.resolver import is_address
from kpost.path.claims import SETTLING, count_since, silent_sufferers
from kpost.path.flows import callers_of, failed_to_resolve
from kpost.path.lookups import dns_blocks, last_of, may_be_a_lookup, queries_from
from kpost.path.network import network
from kpost.rules.policy.blocks import Block, faults_of, isolated_since, moment_of, since_deleted
from kpost.rules.rule import Fault, rule
from kpost.timing import latest


@rule("policy-blocks-dns", needs=["networkpolicies", "pods"])
def policy_blocks_dns(facts: Facts) -> Iterator[Fault]:
    if network(facts).policies.by_namespace:
        yield from faults_of(facts, _blocks(facts))
    yield from since_deleted(facts, (f for f in facts.failures if f.kind == "dns-failure"), at_caller=True)


def _blocks(facts: Facts) -> Iterator[Block]:
    for failure in filter(may_be_a_lookup, facts.failures):
        if failure.caller:
            yield from _blocks_of(facts, failure.caller, callers_of(facts.cluster, failure), failure)
    for workload in silent_sufferers(facts):
        if any(not is_address(call.host) for call in facts.calls.of(workload)):
            yield from _blocks_of(facts, workload, workload.active, None)


def _blocks_of(facts: Facts, caller: Workload, pods: list[Pod], failure: Failure | None) -> Iterator[Block]:
    net, pod = network(facts), next(iter(pods), None)
    if net.names.bypasses(net.names.settings(caller, pod).resolver):
        return
    source = net.policies.party(pod) if pod else net.policies.party_of(caller)
    for found in dns_blocks(facts, source, moment_of(failure) if failure else None):
        since = isolated_since(found.gate)
        quiet_from, heard = latest([since, failure.start if failure else None]), last_of(queries_from(facts, pods))
        # A dropped query leaves no line, so a later one shows that the way was open.
        if heard and quiet_from and heard > quiet_from + SETTLING and not (failure and moment_of(failure)):
            continue
        is_plain = failure is not None and failed_to_resolve(failure) and not net.names.has_node_cache
        ports = [("UDP", found.port), ("TCP", found.port)]
        block = Block(
            found.gate,
            caller,
            source,
            found.server,
            "dns",
            ports,
            "confirmed" if is_plain else "likely",
            failure,
            pod=pod,
        )
        block.count = count_since(failure, since) if failure else 0
        if block.count or failure is None:
            yield block
