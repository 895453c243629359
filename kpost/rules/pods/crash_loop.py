"""A container exits by itself, for no reason that has a code of its own."""

from collections.abc import Iterator

from kpost.facts import Facts
from kpost.rules.rule import Fault, State, rule
from kpost.rules.signs import restarting, restarts_for


@rule("crash-loop", needs=["pods"])
def crash_loop(facts: Facts) -> Iterator[Fault]:
    for workload, restarts in restarts_for(facts, "exit", "port"):
        worst = restarts[0]
        # Events alone show the loop, but not that the program ended of its own accord.
        fault = restarting(facts, workload, restarts, port=worst.note.port if worst.note else None)
        fault.confidence = "confirmed" if worst.ending and worst.note else "likely"
        fault.detail = "port-conflict" if worst.cause == "port" else "other"
        if worst.cause == "exit":
            fault.explained_by = [(State.CALLS_FAIL, workload.subject)]
        yield fault
