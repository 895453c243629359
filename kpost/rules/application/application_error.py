"""Healthy, reachable pods answer 5xx themselves."""

from collections.abc import Iterator

from kpost.facts import Facts
from kpost.facts.workloads import Workload
from kpost.rules.rule import Fault, all_of, rule
from kpost.rules.signs import workload_values
from kpost.terms import Confidence
from kpost.timing import SECOND, earliest, latest, overlap


@rule("application-error", needs=["pods", "request-logs"])
def application_error(facts: Facts) -> Iterator[Fault]:
    for workload in facts.failing_workloads:
        failures = [f for f in facts.failures_at(workload) if f.kind == "answered" and f.outcome == "error"]
        if not failures or not workload.pods or workload in facts.calls.ingress_controllers:
            continue
        start, end = earliest(failure.start for failure in failures), latest(failure.end for failure in failures)
        logged = facts.notes.of(workload, "error", "fatal", "out-of-memory")
        note = next((note for note in logged if overlap(note.time, note.time, start, end, 2 * SECOND)), None)
        yield Fault(
            workload.subject,
            [*failures[0].cite(), *([note.cite()] if note else [])],
            _confidence(facts, workload, note is not None, any(failure.hits for failure in failures)),
            since=start,
            until=None if any(failure.ongoing for failure in failures) else end,
            values=workload_values(facts, workload)
            | {
                "errors": sum(failure.count for failure in failures if failure.source == failures[0].source),
                "status": max(failures[0].statuses, key=lambda status: failures[0].statuses[status], default=None),
                "log_line": note.cite() if note else None,
                "calls": sorted({call.host for call in facts.calls.of(workload)}),
                "has_log": facts.notes.has_log(workload),
            },
            failures=all_of(failures),
            # A 500 is the application's only once what it calls is cleared.
            standing="last-resort",
        )


def _confidence(facts: Facts, workload: Workload, logs_errors: bool, seen_by_proxy: bool) -> Confidence:
    calls = facts.calls.of(workload)
    if logs_errors:
        return "confirmed" if seen_by_proxy and not calls else "likely"
    # A program that answers 5xx and logs no error of its own may only be passing another's on.
    return "possible" if calls or facts.notes.has_log(workload) else "likely"
