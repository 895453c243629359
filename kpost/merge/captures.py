"""Which objects of an earlier capture are gone from a later one.

A list does not say what it was filtered by. So one is taken for a later capture of another only if its versions are
higher, and it holds most of the same workloads in that namespace.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kpost.kube.objects import Object, Pod
from kpost.parsers.objects.capture import Capture
from kpost.parsers.objects.lists import Listed

Key = tuple[str, str]
PAGE = re.compile(r"(.*(?:^|/))objects/[^/]+/\d+\.json$")  # One of the collector's; the group is its bundle's folder.


@dataclass
class Members:
    """The live objects that one list held."""

    keys: defaultdict[str, list[Key]] = field(default_factory=lambda: defaultdict(list))  # By kind.
    newest: int = 0

    def add(self, found: Object, key: Key) -> None:
        self.keys[found.kind].append(key)
        self.newest = max(self.newest, version_of(found))


@dataclass
class _Snapshot:
    """One kind in one namespace at one time."""

    keys: list[Key] = field(default_factory=list)
    version: int = 0
    is_whole: bool = True
    is_certain: bool = False  # A collector asked for all of them.


def version_of(found: Object) -> int:
    return _number(found.metadata.resource_version)


def gone(
    members: Mapping[Listed, Members], objects: Mapping[str, Mapping[Key, Object]], captures: list[Capture]
) -> Iterator[tuple[str, Key]]:
    for (kind, _), snapshots in _snapshots(members, captures).items():
        latest = max(snapshots, key=lambda snapshot: snapshot.version if snapshot.is_whole else -1)
        if kind == "Event" or len(snapshots) < 2 or not latest.is_whole:
            continue
        held, present = objects[kind], set(latest.keys)
        families = {_family(held[key]) for key in present if key in held}
        for snapshot in snapshots:
            earlier = [held[key] for key in snapshot.keys if key in held]
            before = set(map(_family, earlier))
            is_same_query = latest.is_certain or 2 * len(before & families) > len(before)
            if snapshot.version >= latest.version or not is_same_query:
                continue
            for found in earlier:
                key = (found.namespace, found.name)
                if key in present or version_of(found) > latest.version:
                    continue
                if latest.is_certain or not isinstance(found, Pod) or found.deleted or _family(found) in families:
                    yield kind, key


def _snapshots(members: Mapping[Listed, Members], captures: list[Capture]) -> dict[tuple[str, str], list[_Snapshot]]:
    spoilt = {
        (capture.origin.input, command.resource)
        for capture in captures
        for command in capture.commands
        if command.status == "truncated" or (command.status != "ok" and command.resource != "logs")
    }
    found: defaultdict[tuple[str, str], dict[object, _Snapshot]] = defaultdict(dict)
    for listed, held in members.items():
        origin = listed.origin
        page = PAGE.match(origin.file)
        moment = (origin.input, page[1]) if page else listed.version or listed
        is_whole = not listed.is_filtered and not (page and (origin.input, origin.file.split("/")[-2]) in spoilt)
        for kind, keys in held.keys.items():
            by_namespace = defaultdict(list)
            for key in keys:
                by_namespace[key[0]].append(key)
            for namespace, some in by_namespace.items():
                snapshot = found[kind, namespace].setdefault(moment, _Snapshot(is_certain=bool(page)))
                snapshot.keys += some
                snapshot.version = max(snapshot.version, held.newest, _number(listed.version))
                snapshot.is_whole &= is_whole
    return {scope: list(snapshots.values()) for scope, snapshots in found.items()}


def _family(found: Object) -> str:
    """A name that lasts through a rollout."""
    owner = found.owner
    if owner is None:
        return found.name
    return owner.name.rpartition("-")[0] if owner.kind == "ReplicaSet" else owner.name


def _number(version: str | None) -> int:
    return int(version) if version and version.isdecimal() and len(version) < 30 else 0
