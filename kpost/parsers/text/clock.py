"""When the text was printed. It seldom says, but an object's creation time plus its printed age does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from statistics import median_low
from typing import Any, NamedTuple

from kpost.parsers.text.printed import Ago, Printed, Rank, bare

FINE = 60  # Seconds. A command whose own ages date it this well needs no other's.


class Reading(NamedTuple):
    """The text was printed between `time` and `precision` seconds later."""

    precision: float
    time: datetime


def _readings(printed: Iterable[Printed]) -> Iterator[tuple[Printed, Reading]]:
    printed = list(printed)
    born = {}
    for one in printed:
        # A pod's description has no creation time. It starts when it is scheduled, which is mostly at once.
        time = one.find("metadata", "creationTimestamp") or one.find("status", "startTime")
        if isinstance(time, datetime):
            born[one.kind, one.name] = one.namespace, time
    for one in printed:
        kind, age = one.kind, one.find("metadata", "creationTimestamp")
        if one.kind == "Event" and one.rank == Rank.DESCRIBE and one.find("reason") == "Scheduled":
            kind, age = "Pod", one.find("lastTimestamp")
        if isinstance(age, Ago) and (kind, one.name) in born:
            namespace, time = born[kind, one.name]
            if one.namespace in (None, namespace):
                yield one, Reading(age.precision, time + timedelta(seconds=age.seconds))


def _best(readings: list[Reading]) -> Reading:
    """The median of the finest, since an object that was replaced under its name gives a wild one."""
    finest = min(reading.precision for reading in readings)
    return median_low(reading for reading in readings if reading.precision == finest)


def _moments(value: Any) -> Iterator[datetime]:
    value = bare(value)
    if isinstance(value, datetime):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _moments(part)


def _latest(printed: Iterable[Printed]) -> datetime | None:
    """Every absolute time that kubectl prints is in the past: a deletion's deadline is printed as an age."""
    parts = (
        one.fields if one.kind == "Lease" else [one.fields.get("status"), one.find("metadata", "creationTimestamp")]
        for one in printed
        if one.rank == Rank.DESCRIBE and one.kind != "Event"
    )
    return max((time for part in parts for time in _moments(part)), default=None)


def printed_clock(printed: Iterable[Printed]) -> datetime | None:
    """The latest moment that the text is known to have been printed at or after."""
    printed = list(printed)
    by_file = defaultdict(list)
    for one, reading in _readings(printed):
        by_file[one.line.origin.input, one.line.origin.file].append(reading)
    times = [_latest(printed), *(_best(readings).time for readings in by_file.values())]
    return max((time.astimezone(UTC) for time in times if time), default=None)


class Anchors:
    """The moment from which each command's ages count back."""

    def __init__(self, printed: list[Printed], now: datetime) -> None:
        by_origin, by_file = defaultdict(list), defaultdict(list)
        for one, reading in _readings(printed):
            by_origin[one.line.origin.id].append(reading)
            by_file[one.line.origin.input, one.line.origin.file].append(reading)
        self._now = now
        self._by_origin = {
            id: best for id, readings in by_origin.items() if (best := _best(readings)).precision <= FINE
        }
        self._by_file = {file: _best(readings) for file, readings in by_file.items()}

    def of(self, printed: Printed) -> datetime:
        origin = printed.line.origin
        reading = self._by_origin.get(origin.id) or self._by_file.get((origin.input, origin.file))
        if not reading:
            return self._now
        # `now` may come from a log that was read later, or it may know better than an age in days does.
        return min(max(self._now, reading.time), reading.time + timedelta(seconds=reading.precision))
