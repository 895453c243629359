"""Which incident to report, when a bundle holds several."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from kpost.terms import Subject


@dataclass(frozen=True)
class Focus:
    namespaces: tuple[str, ...] = ()
    service: str | None = None  # NAME or NAMESPACE/NAME.
    since: datetime | timedelta | None = None  # A duration counts back from the bundle's "now".
    until: datetime | timedelta | None = None
    ignore: tuple[str, ...] = ()  # CODE or CODE:NAMESPACE/NAME.

    def ignores(self, code: str, subject: Subject) -> bool:
        return not {code, f"{code}:{subject}", f"{code}:/{subject}"}.isdisjoint(self.ignore)

    def names(self, service: Subject) -> bool:
        return self.service in (service.name, str(service))

    def period(self, now: datetime) -> tuple[datetime | None, datetime | None]:
        since, until = (now - bound if isinstance(bound, timedelta) else bound for bound in (self.since, self.until))
        return since, until
