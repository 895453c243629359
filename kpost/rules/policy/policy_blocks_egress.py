"""A NetworkPolicy isolates the caller, and no rule lets it out to its destination."""

from collections.abc import Iterator

from kpost.facts import Facts
from kpost.path.flows import went_unanswered
from kpost.rules.policy.blocks import faults_of, since_deleted
from kpost.rules.policy.connections import dropped_connections
from kpost.rules.rule import Fault, rule


@rule("policy-blocks-egress", needs=["networkpolicies", "pods"])
def policy_blocks_egress(facts: Facts) -> Iterator[Fault]:
    yield from faults_of(facts, dropped_connections(facts, "Egress"))
    # With both ends in one namespace, a deleted policy's direction cannot be told, and ingress is the usual one.
    leaving = (f for f in facts.failures if f.caller and not (f.service and f.service.namespace == f.caller.namespace))
    yield from since_deleted(facts, filter(went_unanswered, leaving), at_caller=True)
