"""When a setting was written. managedFields dates each manager's latest write, so it gives an upper bound."""

from dataclasses import dataclass
from datetime import datetime

from kpost.citing import cite
from kpost.kube.objects import Object
from kpost.terms import Evidence
from kpost.timing import SECOND, latest


@dataclass(frozen=True)
class Edit:
    at: datetime
    manager: str
    fields: frozenset[str]  # Of the spec, that this manager owns.
    holder: Object
    index: int

    def cite(self) -> Evidence:
        return cite(self.holder, f"metadata/managedFields/{self.index}/time")


def last_edit(obj: Object, field: str | None = None) -> Edit | None:
    """The latest write to a field of the spec (by default any), if that came after the object's creation."""
    created, edits = obj.metadata.creation_timestamp, []
    for index, entry in enumerate(obj.metadata.managed_fields):
        owned = frozenset(key.removeprefix("f:") for key in (entry.fields_v1 and entry.fields_v1.spec) or ())
        if entry.time and (field in owned if field else owned) and (not created or entry.time > created + SECOND):
            edits.append(Edit(entry.time, entry.manager, owned, obj, index))
    return max(edits, key=lambda edit: edit.at, default=None)


def set_at(obj: Object, field: str | None = None) -> datetime | None:
    edit = last_edit(obj, field)
    return edit.at if edit else obj.metadata.creation_timestamp


def last_written(objects: list[Object]) -> datetime | None:
    return latest(entry.time for obj in objects for entry in obj.metadata.managed_fields)
