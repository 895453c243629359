"""A NetworkPolicy isolates the pods that are called, and no rule admits the caller."""

from collections.abc import Iterator

from kpost.facts import Facts
from kpost.path.flows import went_unanswered
from kpost.rules.policy.blocks import faults_of, since_deleted
from kpost.rules.policy.connections import dropped_connections
from kpost.rules.rule import Fault, rule


@rule("policy-blocks-ingress", needs=["networkpolicies", "pods"])
def policy_blocks_ingress(facts: Facts) -> Iterator[Fault]:
    yield from faults_of(facts, dropped_connections(facts, "Ingress"))
    yield from since_deleted(facts, filter(went_unanswered, facts.failures), at_caller=False)
