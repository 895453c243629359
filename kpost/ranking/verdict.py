"""What each rule could check, and whether the input is enough to say that nothing happened."""

from typing import Literal

from kpost.facts import Facts
from kpost.facts.inputs import INPUTS
from kpost.model import Check
from kpost.ranking.focus import Focus
from kpost.ranking.incidents import Gravity, Incident
from kpost.ranking.roles import Roles
from kpost.rules.rule import Rule, State
from kpost.tables import Listing
from kpost.timing import earliest

_LOSES_DATA = ("broken-file", "cut-file", "interrupted", "unknown-access-log")
_DECIDING = ("Pod", "Event", "Node", "Service", "EndpointSlice", "Deployment", "NetworkPolicy", "logs")


def checks_of(facts: Facts, rules: list[Rule], roles: Roles) -> list[Check]:
    found = {ranked.fault.code for ranked in roles.involved + roles.unrelated}
    present = {name: has(facts.cluster) for name, has in INPUTS.items()}
    checks = []
    for rule in rules:
        missing = [] if rule.code in found else [need for need in rule.needs if not present[need]]
        status: Literal["found", "not-checkable", "ruled-out"] = "not-checkable" if missing else "ruled-out"
        checks.append(Check(code=rule.code, status="found" if rule.code in found else status, missing=missing))
    return checks


def verdict_of(
    facts: Facts, incident: Incident | None, roles: Roles, focus: Focus
) -> Literal["cause-found", "undetermined", "no-incident"]:
    if roles.roots:
        return "cause-found"
    _, until = focus.period(facts.now)
    logs_begin = earliest(origin.first for origin in facts.tables.origins if origin.namespace != "kube-system")
    before_the_logs = until and logs_begin and until < logs_begin
    return "undetermined" if incident or before_the_logs or blind_spots(facts, roles) else "no-incident"


def may_be_a_bystander(facts: Facts, incidents: list[Incident]) -> bool:
    """Whether what is down may only be the loudest thing, beside failed requests that the input barely shows."""
    if not incidents or incidents[0].gravity != Gravity.DOWN or incidents[0].errors:
        return False
    if any(other.errors for other in incidents[1:]):
        return True
    unlogged = not INPUTS["request-logs"](facts.cluster) or (facts.services.routes and not facts.tables.proxy_tiers)
    involved = set(incidents[0].workloads)
    return bool(
        unlogged and involved and any(w not in involved and facts.services.of(w) for w in facts.cluster.workloads)
    )


def unread(facts: Facts) -> list[Listing]:
    """Reads that did not succeed. One container's log failing is routine: it went with its pod."""
    listings = facts.tables.listings
    return [one for one in listings if one.status == "denied" or (one.status == "failed" and one.kind != "logs")]


def blind_spots(facts: Facts, roles: Roles) -> list[str]:
    """Why an absence of symptoms would prove nothing. A false all-clear is worse than no answer."""
    cluster, tables = facts.cluster, facts.tables
    spots = [name for name in ("pods", "services", "request-logs") if not INPUTS[name](cluster)]
    if any(listing.kind in _DECIDING for listing in unread(facts)):
        spots.append("denied")
    if any(notice.kind in _LOSES_DATA for notice in tables.notices):
        spots.append("damaged")
    if facts.services.routes and not tables.proxy_tiers and facts.terminations:
        spots.append("edge-log")
    for ranked in roles.unrelated:
        # A path is known to be broken, and the log that would show whether anyone took it is not here.
        for state, subject in ranked.fault.produces if not ranked.fault.shows else []:
            callers = [c.caller for c in facts.calls.to(subject)] if state is State.SERVICE_BROKEN else []
            callers += filter(None, [cluster.workload(subject)] if state is State.CALLS_FAIL else [])
            if any(not facts.notes.has_log(caller) for caller in callers):
                spots.append("caller-log")
    return list(dict.fromkeys(spots))
