"""Groups symptoms into incidents, and picks the worst."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from kpost.facts import Facts
from kpost.facts.failures import Failure
from kpost.facts.terminations import Termination
from kpost.facts.workloads import Workload, ready_since
from kpost.ranking.chains import Chain, Chains
from kpost.ranking.focus import Focus
from kpost.rules.rule import Fault, State
from kpost.terms import Subject, Symptom
from kpost.timing import SECOND, earliest, latest, overlap, seconds_between, within

FEW = 3  # Fewer failed requests than this, with no cause, are background.
MANY = 10  # A caller's errors that have stopped, or have no cause, outweigh a fault of today only from this many.
STARTING = 120  # Seconds for which a pod may be unready, or fail its calls, just because it is new.
SAME_INCIDENT = 600 * SECOND  # Symptoms on one workload that are further apart are separate incidents.


@dataclass(eq=False)
class Complaint:
    """One symptom: failed requests, a fault that shows, or a workload that lacks pods for no known reason."""

    kind: Symptom
    what: Failure | Fault | Workload
    subject: Subject | None
    workloads: list[Workload]
    start: datetime | None
    end: datetime | None  # None while it lasts.
    chains: list[Chain]

    @property
    def errors(self) -> int:
        return self.what.count if isinstance(self.what, Failure) and self.what.outcome == "error" else 0

    @property
    def at_edge(self) -> bool:
        return isinstance(self.what, Failure) and self.what.source == "edge"

    @property
    def explained(self) -> bool:
        return any(chain.root.standing != "last-resort" or chain.confidence != "possible" for chain in self.chains)


@dataclass(eq=False)
class Incident:
    complaints: list[Complaint] = field(default_factory=list)

    @property
    def failures(self) -> list[Failure]:
        return [complaint.what for complaint in self.complaints if isinstance(complaint.what, Failure)]

    @property
    def errors(self) -> int:
        """Counted once, where they reached furthest out."""
        return sum(complaint.errors for complaint in self.complaints if complaint.at_edge) or sum(
            complaint.errors for complaint in self.complaints
        )

    @property
    def start(self) -> datetime | None:
        return earliest(complaint.start for complaint in self.complaints if complaint.errors) or earliest(
            s.start for s in self.complaints
        )

    @property
    def end(self) -> datetime | None:
        ends = [complaint.end for complaint in self.complaints if complaint.errors] or [
            complaint.end for complaint in self.complaints
        ]
        return latest(ends) if all(ends) else None

    @property
    def workloads(self) -> list[Workload]:
        return list(dict.fromkeys(workload for complaint in self.complaints for workload in complaint.workloads))

    @property
    def gravity(self) -> int:
        """Users' failed requests, then callers', then what is down, then stray errors, then waste. 0: no incident."""
        if sum(complaint.errors for complaint in self.complaints if complaint.at_edge) >= FEW:
            return 5
        explained = sum(complaint.errors for complaint in self.complaints if complaint.explained)
        ongoing = sum(
            complaint.errors for complaint in self.complaints if complaint.end is None and complaint.explained
        )
        down = any(complaint.kind in ("unavailable", "stuck") for complaint in self.complaints)
        if explained >= MANY or ongoing >= FEW or (ongoing and down):
            return 4
        if down or sum(complaint.errors for complaint in self.complaints if complaint.end is None) >= MANY:
            return 3
        gave_up = sum(failure.count for failure in self.failures if failure.outcome == "abandoned")
        if (
            self.errors >= FEW
            or any(s.at_edge and s.errors and s.explained for s in self.complaints)
            or gave_up >= MANY
        ):
            return 2
        return 1 if any(complaint.kind == "waste" for complaint in self.complaints) else 0


def find_incidents(facts: Facts, faults: list[Fault], chains: Chains, focus: Focus) -> list[Incident]:
    """Worst first."""
    complaints = [complaint for complaint in _complaints(facts, faults, chains) if not _is_ignored(complaint, focus)]
    incidents = [
        incident for incident in _grouped(complaints) if incident.gravity and _in_focus(facts, incident, focus)
    ]
    incidents.sort(key=lambda incident: _severity(facts, incident), reverse=True)
    if incidents and not focus.service:
        worst = incidents[0]
        concurrent = [other for other in incidents[1:] if _is_part_of(facts, other, worst)]
        whole = Incident([complaint for incident in (worst, *concurrent) for complaint in incident.complaints])
        incidents = [whole, *(other for other in incidents[1:] if other not in concurrent)]
    return incidents


def _complaints(facts: Facts, faults: list[Fault], chains: Chains) -> Iterator[Complaint]:
    cluster, services = facts.cluster, facts.services
    for failure in facts.failures:
        own = chains.to(failure)
        if _is_start_up(facts, failure, own):
            continue
        caller = [failure.caller] if failure.caller and failure.source == "caller" else []
        subject = failure.service or (caller[0].subject if caller else None)
        end = None if failure.ongoing else failure.end
        yield Complaint(
            "errors", failure, subject, services.workloads(failure.service) + caller, failure.start, end, own
        )
    accounted = set()
    anything_stuck = any(fault.shows == "stuck" for fault in faults)
    for fault in faults:
        if fault.until is None:
            accounted |= {subject for state, subject in fault.produces if state is State.PODS_DOWN}
        if fault.shows:
            workload = cluster.workload(fault.subject)
            behind = services.workloads(fault.subject) if fault.subject.kind == "Service" else []
            yield Complaint(
                fault.shows,
                fault,
                fault.subject,
                [workload] if workload else behind,
                fault.since,
                None,
                chains.to(fault),
            )
    for workload in cluster.workloads:
        if not anything_stuck and (stuck := [pod for pod in facts.terminations.get(workload, []) if _lingers(pod)]):
            yield Complaint("stuck", workload, workload.subject, [workload], stuck[0].deadline, None, [])
        if workload.subject in accounted or workload.runs_to_completion:
            continue
        since = earliest(ready_since(pod) or pod.metadata.creation_timestamp for pod in workload.unready)
        short = len(workload.active) < (workload.desired or 0) > workload.ready and cluster.listed(
            "Pod", workload.namespace
        )
        if (short and not _is_changing(facts, workload)) or (seconds_between(since, facts.now) or 0) > STARTING:
            yield Complaint("unavailable", workload, workload.subject, [workload], since, None, [])


def _lingers(pod: Termination) -> bool:
    """A table says Terminating but not since when, and that is no all-clear either."""
    return pod.exists and (pod.overdue is None or pod.overdue > 60)


def _is_changing(facts: Facts, workload: Workload) -> bool:
    deleted = facts.terminations.get(workload, [])
    return any(pod.exists or within(pod.at, facts.now, 30, 30) for pod in deleted)


def _is_start_up(facts: Facts, failure: Failure, chains: list[Chain]) -> bool:
    """Programs that start together fail their first calls to each other, and then get on."""
    if failure.source == "edge" or failure.caller is None or failure.ongoing or not failure.caller.active:
        return False
    if failure.end is None:
        return True  # It is in the previous log of a container that has recovered.
    born = latest(pod.status.start_time or pod.metadata.creation_timestamp for pod in failure.caller.active)
    callees = [pod for workload in facts.services.workloads(failure.service) for pod in workload.active]
    together = bool(callees) and all(within(pod.metadata.creation_timestamp, born, 30, 30) for pod in callees)
    firm = any(chain.root.standing != "last-resort" for chain in chains)
    return within(failure.end, born, 0, STARTING) and (not firm or (together and within(failure.start, born, 0, 5)))


def _is_ignored(complaint: Complaint, focus: Focus) -> bool:
    if isinstance(complaint.what, Fault) and focus.ignores(complaint.what.code, complaint.what.subject):
        return True
    return bool(complaint.chains) and all(
        focus.ignores(chain.root.code, chain.root.subject) for chain in complaint.chains
    )


def _grouped(complaints: list[Complaint]) -> list[Incident]:
    """Symptoms belong together when they share a cause, or a workload at about the same time."""
    parent = {complaint: complaint for complaint in complaints}

    def top(complaint: Complaint) -> Complaint:
        while parent[complaint] is not complaint:
            parent[complaint] = complaint = parent[parent[complaint]]
        return complaint

    first_with: dict[object, Complaint] = {}
    by_place: dict[object, list[Complaint]] = defaultdict(list)
    for complaint in complaints:
        for step in (step for chain in complaint.chains for step in chain.steps):
            parent[top(complaint)] = top(first_with.setdefault(step, complaint))
        host = complaint.what.host if isinstance(complaint.what, Failure) else None
        for place in (*complaint.workloads, complaint.subject or host):
            by_place[place].append(complaint)
    for same_place in by_place.values():
        last: Complaint | None = None
        for complaint in sorted(same_place, key=lambda complaint: str(complaint.start or "")):
            if last and overlap(complaint.start, complaint.end, last.start, last.end, SAME_INCIDENT):
                parent[top(complaint)] = top(last)
            if last is None or (last.end and (complaint.end is None or complaint.end > last.end)):
                last = complaint
    incidents: dict[Complaint, Incident] = defaultdict(Incident)
    for complaint in complaints:
        incidents[top(complaint)].complaints.append(complaint)
    for incident in incidents.values():
        # Waste is the incident only where nothing worse is.
        worse = [complaint for complaint in incident.complaints if complaint.kind != "waste"]
        incident.complaints = worse if Incident(worse).gravity else incident.complaints
    return list(incidents.values())


def _in_focus(facts: Facts, incident: Incident, focus: Focus) -> bool:
    """Also narrows the incident to the period asked about."""
    since, until = focus.period(facts.now)
    incident.complaints = [
        complaint
        for complaint in incident.complaints
        if overlap(complaint.start, complaint.end, since, until, 0 * SECOND)
    ]
    subjects = [complaint.subject for complaint in incident.complaints if complaint.subject] + [
        w.subject for w in incident.workloads
    ]
    faults = (complaint.what for complaint in incident.complaints if isinstance(complaint.what, Fault))
    subjects += [subject for fault in faults for state, subject in fault.produces if state is State.PODS_DOWN]
    spaces = {subject.name if subject.kind == "Namespace" else subject.namespace for subject in subjects}
    if not incident.complaints or (focus.namespaces and spaces.isdisjoint(focus.namespaces)):
        return False
    if focus.service is None:
        return True
    workloads = filter(None, map(facts.cluster.workload, subjects))
    services = [s.subject for w in workloads for s in facts.services.of(w)] + [
        s for s in subjects if s.kind == "Service"
    ]
    return any(map(focus.names, services))


def _severity(facts: Facts, incident: Incident) -> tuple[object, ...]:
    gravity = incident.gravity
    if gravity != 3:
        return gravity, incident.errors, str(incident.start)
    # Among things that are down, the incident is the one that is new, has a cause, and that something depends on.
    onset = latest(complaint.start for complaint in incident.complaints)
    is_new = (seconds_between(onset, facts.now) or 0) < 24 * 3600
    faults = [complaint.what for complaint in incident.complaints if isinstance(complaint.what, Fault)]
    matters = any(fault.shows == "stuck" or not facts.cluster.workload(fault.subject) for fault in faults) or any(
        facts.services.of(workload) for workload in incident.workloads
    )
    confirmed = any(chain.confidence == "confirmed" for complaint in incident.complaints for chain in complaint.chains)
    return gravity, is_new, matters, bool(faults), confirmed, len(faults), str(onset or "")


def _is_part_of(facts: Facts, other: Incident, worst: Incident) -> bool:
    """Two faults that strike together are one incident with two causes. What was failing long before is not."""
    if other.gravity == 5 == worst.gravity:
        before = (seconds_between(other.start, worst.start) or 0) > 600
        return not before and overlap(other.start, other.end, worst.start, worst.end, 60 * SECOND)
    if other.gravity == 4:
        callers = (failure.caller for failure in other.failures if failure.caller)
        born = latest(pod.status.start_time for caller in callers for pod in caller.active)
        always_failed = within(other.start, born, 60, 10)
        firm = any(chain.confidence == "confirmed" for complaint in other.complaints for chain in complaint.chains)
        return firm and other.errors >= MANY and within(other.start, worst.start, 5 if always_failed else 60, 60)
    if other.gravity == 3 == worst.gravity:
        spaces = [{workload.namespace for workload in incident.workloads} for incident in (other, worst)]
        alike = _severity(facts, other)[:5] == _severity(facts, worst)[:5]
        codes = [{c.root.code for complaint in one.complaints for c in complaint.chains} for one in (other, worst)]
        apart = 60 if codes[0] == codes[1] else 10
        return alike and bool(spaces[0] & spaces[1]) and within(other.start, worst.start, apart, apart)
    return False
