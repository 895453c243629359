"""A drain or a preemption took a workload's last ready pods."""

from collections.abc import Iterator

from kpost.citing import cite, cite_line
from kpost.facts import Facts
from kpost.facts.terminations import Termination
from kpost.kube.objects import Budget, Node
from kpost.kube.selectors import selects
from kpost.rules.rule import Fault, State, rule
from kpost.rules.termination.delays import deletion_values
from kpost.terms import Confidence, Evidence
from kpost.timing import seconds_between, within

DRAIN_TAKES = 900  # Seconds from a cordon within which a deletion on that node is taken for its drain.
_REASONS = {"EvictionByEvictionAPI": "drain", "PreemptionByScheduler": "preemption"}


@rule("eviction-drops-capacity", needs=["pods", "events"])
def eviction_drops_capacity(facts: Facts) -> Iterator[Fault]:
    for workload in facts.terminations:
        if workload.runs_to_completion or workload.subject.kind == "DaemonSet":
            continue
        for gap in reversed(facts.readiness(workload).gaps()):
            if not (eviction := next(filter(None, (_eviction(facts, pod) for pod in gap.taken)), None)):
                continue
            how, confidence, evidence = eviction
            labels = workload.template.labels if workload.template else {}
            budgets = [b for b in facts.cluster.all(Budget) if b.namespace == workload.namespace and b.spec.selector]
            yield Fault(
                workload.subject,
                [evidence, gap.taken[0].cite()],
                confidence,
                since=gap.start,
                until=gap.end,
                values=deletion_values(facts, workload, gap.taken)
                | {
                    "how": how,
                    "gap_seconds": seconds_between(gap.start, gap.end or facts.now),
                    "has_budget": any(b.spec.selector and selects(b.spec.selector, labels) for b in budgets),
                },
                shows=None if gap.end else "unavailable",
                produces=[(State.PODS_DOWN, workload.subject), (State.CAPACITY_HELD, workload.subject)],
            )
            break


def _eviction(facts: Facts, pod: Termination) -> tuple[str, Confidence, Evidence] | None:
    if pod.delete and pod.delete.verb == "evict":
        return "drain", "confirmed", cite_line(pod.delete.line)
    target = pod.pod.status.condition("DisruptionTarget") if pod.pod else None
    if pod.pod and target and target.reason in _REASONS:
        return _REASONS[target.reason], "confirmed", cite(pod.pod, pod.pod.status.path_of(target))
    for event in pod.events_for("Preempted"):
        return "preemption", "confirmed", cite(event, event.text_path)
    # An eviction leaves no event. A pod that its owner did not delete, on a node just cordoned, was drained.
    node = facts.cluster.get(Node, None, pod.node or "")
    rolled = any(within(pod.at, rollout.at, 3, 10) for rollout in facts.rollouts(pod.workload))
    if node is None or pod.deletion_event or rolled:
        return None
    for event in facts.cluster.events_of(node, "NodeNotSchedulable"):
        if within(pod.at, event.last, 15, DRAIN_TAKES):
            return "drain", "likely", cite(event, event.text_path)
    cordon = next((taint for taint in node.spec.taints if taint.key == "node.kubernetes.io/unschedulable"), None)
    if node.spec.unschedulable and (
        not cordon or not cordon.time_added or within(pod.at, cordon.time_added, 5, DRAIN_TAKES)
    ):
        return "drain", "likely", cite(node, "spec/unschedulable")
    return None
