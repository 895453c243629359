"""Times and durations as the bundle writes them and as people type them."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def duration(text: str) -> int:
    """Seconds in `90s`, `5m` or `1h30m`."""
    if not re.fullmatch(r"(?:\d{1,5}[smhd]){1,4}", text):
        raise ValueError(f"{text!r} is not a duration such as 90s, 5m or 1h30m")
    return sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)(\w)", text))


def moment(text: str) -> str:
    """The time that a duration ago or a typed time stands for. A time with no offset is UTC."""
    try:
        if re.fullmatch(r"\w+[smhd]", text):
            at = datetime.now(timezone.utc) - timedelta(seconds=duration(text))
        else:
            at = datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
        at = at.replace(tzinfo=at.tzinfo or timezone.utc).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a duration such as 30m or a time such as 2026-07-21T07:00:00Z") from None
    if at > datetime.now(timezone.utc):
        raise ValueError(f"{text!r} is in the future; a time with no offset is read as UTC")
    return at.strftime("%Y-%m-%dT%H:%M:%SZ")
