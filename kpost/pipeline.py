"""The one way through: bundle -> tables -> facts -> rules -> ranking -> Report."""

import os
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta, tzinfo

from kpost.errors import InputError
from kpost.facts import Facts
from kpost.merge import read
from kpost.model import Report
from kpost.ranking import rank
from kpost.ranking.focus import Focus
from kpost.rules import find_faults


def analyze(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    at: datetime | None = None,
    tz: tzinfo | None = None,
    namespaces: Iterable[str] = (),
    service: str | None = None,
    since: datetime | timedelta | None = None,
    until: datetime | timedelta | None = None,
    ignore: Iterable[str] = (),
    progress: Callable[[int, int | None], None] | None = None,
) -> Report:
    """Reads archives, folders or files, and reports on the worst incident in them.

    The options are those of `kpost analyze`; `progress` gets the bytes read and their total, where known.
    Raises `kpost.InputError` if the input cannot be used.
    """
    if any(isinstance(time, datetime) and time.tzinfo is None for time in (at, since, until)):
        raise InputError("at, since and until need a time zone")
    inputs = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    focus = Focus(tuple(namespaces), service, since, until, tuple(ignore))
    facts = Facts(read(inputs, at=at, zone=tz, progress=progress))
    focus.check(facts)
    return rank(facts, find_faults(facts), focus)
