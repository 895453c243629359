"""The measured part of a truth file, worked out with none of kpost's code."""

import json
import re
from collections import Counter
from datetime import datetime
from pathlib import Path

SERVER_ERROR = re.compile(r'HTTP/1\.1" 5\d\d |"DownstreamStatus":5\d\d')


def edge_errors(dump: Path) -> int:
    logs = [*dump.glob("logs/ingress-nginx/*/*.log"), *dump.glob("logs/traefik/*/*.log")]
    return sum(len(SERVER_ERROR.findall(log.read_text())) for log in logs)


def endpoint_removals(audit_log: str, in_bundle: bool) -> dict[str, str]:
    """When each pod that was ready at its deletion left the ready endpoints.

    Left out are a name deleted twice and, unless the bundle has the audit log, a removal that lagged
    over a second behind its deletion: nothing else in a dump shows that lag.
    """
    ready: dict[str, set[str]] = {}
    deleted: dict[str, tuple[str, str]] = {}
    removed: dict[str, str] = {}
    entries = [entry for entry in map(json.loads, audit_log.splitlines()) if entry["responseStatus"]["code"] < 300]
    uids: dict[str, str] = {}
    for entry in sorted(entries, key=lambda entry: entry["requestReceivedTimestamp"]):
        target, at = entry["objectRef"], entry["requestReceivedTimestamp"]
        name = f"{target.get('namespace')}/{target.get('name')}"
        if target["resource"] == "pods" and (entry["verb"] == "delete" or target.get("subresource") == "eviction"):
            if any(uids.get(name) in members for members in ready.values()):
                deleted.setdefault(uids[name], (name, at))
        elif target["resource"] == "endpointslices" and "endpoints" in (body := entry.get("responseObject", {})):
            pods = [e["targetRef"] for e in body["endpoints"] or [] if e["conditions"]["ready"] and "targetRef" in e]
            uids |= {f"{pod['namespace']}/{pod['name']}": pod["uid"] for pod in pods}
            before, now = ready.get(body["metadata"]["uid"], set()), {pod["uid"] for pod in pods}
            ready[body["metadata"]["uid"]] = now
            for uid in (before - now) & deleted.keys():
                removed.setdefault(uid, at)
    times_deleted = Counter(name for name, _ in deleted.values())
    return {
        name: removed[uid]
        for uid, (name, requested) in deleted.items()
        if uid in removed and times_deleted[name] == 1 and (in_bundle or seconds_between(requested, removed[uid]) <= 1)
    }


def seconds_between(first: str, last: str) -> float:
    return (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()
