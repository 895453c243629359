"""A container exits by itself, for no reason that has a code of its own."""

from collections.abc import Iterator

from kpost.facts import Facts
from kpost.facts.restarts import STOPPED_FROM_OUTSIDE
from kpost.rules.rule import Fault, State, rule
from kpost.rules.signs import restarting, restarts_for


@rule("crash-loop", needs=["pods"])
def crash_loop(facts: Facts) -> Iterator[Fault]:
    for workload, restarts in restarts_for(facts, "exit", "port"):
        worst = restarts[0]
        fault = restarting(facts, workload, restarts, port=worst.note.port if worst.note else None)
        # A status shows the loop. Only a log shows that the program ended of its own accord, and why.
        by_itself = worst.ending and worst.ending.exit_code not in STOPPED_FROM_OUTSIDE
        fault.confidence = "confirmed" if worst.note and (by_itself or worst.note.kind != "last") else "likely"
        fault.detail = "port-conflict" if worst.cause == "port" else "other"
        if worst.cause == "exit":
            fault.explained_by = [(State.CALLS_FAIL, workload.subject)]
        yield fault
