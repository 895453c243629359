"""Registers each scenario with its truth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Stage = Callable[[], None]


@dataclass(frozen=True)
class Scenario:
    name: str
    stage: Stage
    truth: dict[str, Any]
    proxy_mode: str = "iptables"
    audit_log: bool = False  # The bundle includes the API server's audit log.
    conntrack: bool = False  # The bundle includes each node's tracked flows.
    spoils_cluster: bool = False  # Deleting its namespaces does not undo it.


SCENARIOS: dict[str, Scenario] = {}
TRUTH_FIELDS = ("root", "about", "also", "never", "innocent", "not_for_errors", "termination")


def scenario(**fields: Any) -> Callable[[Stage], Stage]:
    """Marks a function that stages an incident and returns at the moment for the dump."""
    truth = {key: fields.pop(key) for key in TRUTH_FIELDS if key in fields}

    def register(stage: Stage) -> Stage:
        name = stage.__name__.replace("_", "-")
        SCENARIOS[name] = Scenario(name, stage, {"root": [], "about": [], "also": [], "never": []} | truth, **fields)
        return stage

    return register
