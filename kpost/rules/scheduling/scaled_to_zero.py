"""A Service's workload has no replicas."""

import re
from collections.abc import Iterator

from kpost.citing import cite
from kpost.facts import Facts
from kpost.facts.rollouts import spec_writes
from kpost.facts.workloads import Workload
from kpost.rules.rule import Fault, State, rule
from kpost.rules.signs import BRIEF, workload_values
from kpost.timing import latest, seconds_between, within

_TO_ZERO = re.compile(r"Scaled down replica set \S+ (?:from (\d+) to 0|to 0(?: from (\d+))?)$")
RECENT = 3600  # Seconds. What has been at zero for longer, and is called by nothing, is parked on purpose.


@rule("scaled-to-zero", needs=["workloads", "services"])
def scaled_to_zero(facts: Facts) -> Iterator[Fault]:
    for workload in facts.cluster.workloads:
        if workload.subject.kind not in ("Deployment", "StatefulSet") or not workload.controller:
            continue
        if workload.desired == 0:
            yield from _now(facts, workload)
        elif workload in facts.terminations:
            yield from _earlier(facts, workload)


def _now(facts: Facts, workload: Workload) -> Iterator[Fault]:
    assert workload.controller
    # The idle half of a blue-green pair leaves its Service with pods.
    services = [
        s
        for s in facts.services.of(workload)
        if not any(w.desired or w.active for w in facts.services.workloads(s.subject))
    ]
    if not services:
        return
    scaled = [e for e in facts.cluster.events_of(workload.subject, "ScalingReplicaSet") if _TO_ZERO.search(e.text)]
    event = max(scaled, key=lambda event: str(event.last), default=None)
    match = _TO_ZERO.search(event.text) if event else None
    scaled_down = latest([event.last if event else None, *(pod.at for pod in facts.terminations.get(workload, []))])
    since = scaled_down or latest(entry.time for _, entry in spec_writes(workload.controller))
    since = since or workload.controller.metadata.creation_timestamp
    called = any(call.caller.active for service in services for call in facts.calls.to(service.subject))
    # An access log with no failure for it shows that nobody follows its route.
    routed = not facts.tables.proxy_tiers and any(facts.services.routes_to(service.subject) for service in services)
    yield Fault(
        workload.subject,
        [cite(workload.controller, "spec/replicas"), *([cite(event, event.text_path)] if event else [])],
        "confirmed" if facts.failures_at(workload) else "likely",  # With no failed request, it may be meant.
        since=since,
        slack=workload.controller.slack,
        values=workload_values(facts, workload) | {"before": int(match[1] or match[2] or 0) or None if match else None},
        shows="unavailable" if called or routed or within(scaled_down, facts.now, RECENT, 60) else None,
        produces=[(State.PODS_DOWN, workload.subject)],
    )


def _earlier(facts: Facts, workload: Workload) -> Iterator[Fault]:
    """It went to zero and came back, with no rollout to account for that."""
    scaled = facts.cluster.events_of(workload.subject, "ScalingReplicaSet")
    for gap in reversed(facts.readiness(workload).gaps()):
        event = next((e for e in scaled if _TO_ZERO.search(e.text) and within(gap.start, e.last, 2, 5)), None)
        rolled = any(within(gap.start, rollout.at, 10, 10) for rollout in facts.rollouts(workload))
        if event and not rolled and (seconds_between(gap.start, gap.end) or 0) > BRIEF:
            yield Fault(
                workload.subject,
                [cite(event, event.text_path)],
                since=gap.start,
                until=gap.end,
                values=workload_values(facts, workload) | {"before": len(gap.taken)},
                produces=[(State.PODS_DOWN, workload.subject)],
            )
            return
