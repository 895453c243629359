"""Arguments that several commands share, and how their text is read."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from kpost.errors import InputError
from kpost_collector.clock import duration


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="An archive, a folder, one file, or - for standard input."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]
PrintAs = Annotated[TextOrJson, typer.Option("--format", help="What to print.")]


def zone(text: str | None) -> tzinfo | None:
    if text is None:
        return None
    if text.upper() in ("UTC", "Z"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC)?([+-])([01]?\d)(?::?([0-5]\d))?", text):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise InputError(f"--tz: {text!r} is not a zone such as Europe/Berlin or an offset such as +08:00") from None


def moment(flag: str, text: str | None, tz: tzinfo | None, also: str = "") -> datetime | None:
    """A time with no offset is on the clock of --tz."""
    if text is None:
        return None
    try:
        at = datetime.fromisoformat(text)
        if 1970 <= at.year < 9000:
            return at.replace(tzinfo=at.tzinfo or tz or UTC).astimezone(UTC)
    except ValueError:
        pass
    raise InputError(f"{flag}: {text!r} is not {also}a time such as 2026-07-21T07:00:00Z")


def bound(flag: str, text: str | None, tz: tzinfo | None) -> datetime | timedelta | None:
    try:
        return timedelta(seconds=duration(text or ""))
    except ValueError:
        return moment(flag, text, tz, "a duration such as 30m or ")
