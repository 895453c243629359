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
    proxy_mode: str
    audit_log: bool


SCENARIOS: dict[str, Scenario] = {}


def scenario(*, proxy_mode: str = "iptables", audit_log: bool = False, **truth: Any) -> Callable[[Stage], Stage]:
    """Marks a function that stages an incident and returns at the moment for the dump."""

    def register(stage: Stage) -> Stage:
        name = stage.__name__.replace("_", "-")
        SCENARIOS[name] = Scenario(name, stage, {"about": [], "also": [], "never": []} | truth, proxy_mode, audit_log)
        return stage

    return register
