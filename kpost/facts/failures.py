"""Failed requests, grouped by who called what, when, and how it failed. They are what ranking has to explain."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

import polars as pl

from kpost.citing import cite_line
from kpost.facts.calls import LOOPBACK, Call, Calls
from kpost.facts.workloads import Workload
from kpost.source import Line, Origin
from kpost.tables import FailureKind
from kpost.terms import Evidence, Subject
from kpost.timing import SECOND, latest, overlap

WINDOW_GAP = timedelta(seconds=15)  # A longer pause between failures starts a new window.
MOST_ADDRESSES = 200  # Kept for one failure; past that many, no single pod is the story.
_DATABASE_KINDS = ("credentials", "read-only", "connections")


@dataclass(frozen=True)
class Hit:
    """The part of a failure that went to one address."""

    address: str
    port: int | None
    count: int
    first: datetime | None  # When the first of them failed.
    last: datetime | None  # When the last of them started.


@dataclass(eq=False)
class Failure:
    source: Literal["edge", "caller"]
    caller: Workload | None  # For the edge, the proxy.
    service: Subject | None  # It may not exist.
    host: str | None  # The name, address or upstream, as logged or configured.
    port: int | None  # As the caller dialled it; None for the edge, whose hits have the pods' ports.
    kind: FailureKind
    outcome: str  # "error", "abandoned" or "retried".
    count: int
    start: datetime | None  # When the first request started.
    end: datetime | None
    statuses: dict[int, int]
    seconds: float | None  # How long one typically took to fail.
    samples: list[Line]  # The first, and the last that was kept.
    origins: list[Origin]
    rows: pl.DataFrame  # With `start`, `end` and `count`.
    hits: list[Hit] = field(default_factory=list)
    call: Call | None = None  # The setting that names this target.
    guessed: bool = False  # The lines name no target, and it is not the only one that the caller has.
    ongoing: bool = False  # It lasts to the end of the data.

    def cite(self, most: int = 1) -> list[Evidence]:
        return [cite_line(line) for line in self.samples[:most]]

    def count_between(self, start: datetime, end: datetime) -> int:
        """Requests that were in flight at some moment of a period."""
        if self.start is None or self.end is None or self.start > end or self.end < start:
            return 0
        return int(self.rows.filter(pl.col("end") >= start, pl.col("start") <= end)["count"].sum())


def find_failures(calls: Calls) -> list[Failure]:
    proxied = list(_through_proxies(calls))
    logged = [failure for failure in _in_callers_logs(calls) if not _echoes(failure, proxied, calls)]
    logged = list(_unwrap_relayed(logged, calls))
    answered = {failure.service for failure in proxied + logged if failure.kind == "answered"}
    own = [failure for failure in _in_own_access_logs(calls) if failure.service not in answered]
    failures = proxied + logged + own
    now = calls.cluster.tables.now
    for failure in failures:
        failure.ongoing = _lasts_to_the_end(failure, now)
    return sorted(failures, key=lambda f: (-f.count, str(f.service), str(f.host), f.kind, f.outcome, str(f.start)))


def edge_origins(tiers: dict[int, int], *, outermost: bool) -> list[int]:
    """One request passes a load balancer and then an ingress. The first has the totals, the second the causes."""
    edge = [tier for tier in tiers.values() if tier < 2]
    wanted = (min if outermost else max)(edge, default=None)
    return [origin for origin, tier in tiers.items() if tier == wanted]


def _through_proxies(calls: Calls) -> Iterator[Failure]:
    cluster, tables = calls.cluster, calls.cluster.tables
    edge = edge_origins(tables.proxy_tiers, outermost=False)
    mesh = [origin for origin, tier in tables.proxy_tiers.items() if tier == 2]
    rows = tables.failed_requests.filter(pl.col("origin").is_in(edge + mesh))
    if rows.is_empty():
        return
    writers = {origin: cluster.writer_of(origin) for origin in edge + mesh}
    callers = {origin: str(writer.subject) if writer and origin in mesh else "" for origin, writer in writers.items()}
    rows = _sharpened(rows, tables.log_lines).with_columns(
        caller=pl.col("origin").replace_strict(callers, return_dtype=pl.String),
        seconds=(pl.col("end") - pl.col("start")).dt.total_milliseconds() / 1000,
    )
    for group in _windows(rows, ["caller", "upstream"]):
        first = group.row(0, named=True)
        service = calls.service_of_upstream(first["upstream"] or "") or calls.service_of_upstream(first["host"] or "")
        failure = _failure(group, tables.origins, writers[first["origin"]], first["upstream"] or first["host"], None)
        failure.source = "edge" if first["origin"] in edge else "caller"
        failure.hits = _hits(group)
        failure.service = service or _service_of_address(calls, first["address"], first["start"])
        yield failure


def _sharpened(rows: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """nginx logs a refusal and a reset alike as 502. Its error log, in the same stream, tells them apart."""
    exact = lines.filter("proxy", pl.col("kind").is_in(["refused", "reset", "unreachable"]))
    if exact.is_empty():
        return rows
    exact = (
        exact.group_by("origin", address="host", second=pl.col("time").dt.truncate("1s"))
        .agg(exact=pl.col("kind").sort_by("count", "kind").last())
    )  # fmt: skip
    joined = rows.with_columns(second=pl.col("end").dt.truncate("1s")).join(
        exact, on=["origin", "address", "second"], how="left"
    )
    return joined.with_columns(
        kind=pl.when(pl.col("kind") == "bad-gateway").then(pl.coalesce("exact", "kind")).otherwise("kind")
    )


def _in_callers_logs(calls: Calls) -> Iterator[Failure]:
    tables = calls.cluster.tables
    rows = tables.log_lines.filter(pl.col("kind").is_in(get_args(FailureKind)), ~pl.col("proxy").fill_null(False))
    for caller, group in _by_writer(rows, calls, ["host", "port"]):
        first = group.row(0, named=True)
        failure = _failure(group, tables.origins, caller, first["host"], first["port"])
        if failure.host:
            _aim(failure, calls, failure.host)
        elif caller:
            _aim_by_settings(failure, calls, caller)
        yield failure


def _in_own_access_logs(calls: Calls) -> Iterator[Failure]:
    tables = calls.cluster.tables
    rows = tables.log_lines.filter(kind="served-error").with_columns(kind=pl.lit("answered"))
    for server, group in _by_writer(rows, calls, []):
        if server and server not in calls.ingress_controllers and (services := calls.services.of(server)):
            failure = _failure(group, tables.origins, None, services[0].name, None)
            failure.service = services[0].subject
            yield failure


def _by_writer(rows: pl.DataFrame, calls: Calls, keys: list[str]) -> Iterator[tuple[Workload | None, pl.DataFrame]]:
    cluster, origins = calls.cluster, calls.cluster.tables.origins
    writers = {origin: cluster.writer_of(origin) for origin in rows["origin"].unique().sort()}
    # What a node's own programs fail to reach is no failed request.
    names = {o: str(w.subject) if w else origins[o].file for o, w in writers.items() if w or not origins[o].node}
    if not names:
        return
    # A time after the capture was written in another zone than the one assumed, and dates nothing.
    dated = pl.when(pl.col("time") <= cluster.tables.now + timedelta(minutes=20)).then("time")
    rows = (
        rows.filter(pl.col("origin").is_in(list(names)))
        .with_columns(time=dated)
        .with_columns(
            caller=pl.col("origin").replace_strict(names, return_dtype=pl.String),
            start=pl.col("time") - pl.duration(milliseconds=(pl.col("seconds").fill_null(0) * 1000).clip(0, 3.6e6)),
            end="time",
            outcome=pl.lit("error"),
        )
    )
    for group in _windows(rows, ["caller", *keys], gap=WINDOW_GAP * 4):
        yield writers[group["origin"][0]], group


def _windows(rows: pl.DataFrame, keys: list[str], gap: timedelta = WINDOW_GAP) -> list[pl.DataFrame]:
    pause = pl.col("start") - pl.col("end").cum_max().shift()
    rows = rows.sort("start", "line", "origin").with_columns(window=(pause > gap).fill_null(False).cum_sum().over(keys))
    return rows.partition_by(*keys, "window", "kind", "outcome", maintain_order=True)


def _failure(
    rows: pl.DataFrame, origins: list[Origin], caller: Workload | None, host: str | None, port: int | None
) -> Failure:
    quoted = rows.filter(rows["text"].is_not_null())
    ends = [quoted.select("origin", "line", "text").row(n) for n in (0, -1) if quoted.height]
    statuses: Counter[int] = Counter()
    for status, count in zip(rows["status"], rows["count"], strict=True):
        if status:
            statuses[status] += count
    summary: list[Any] = [rows["start"].min(), rows["end"].max(), rows["seconds"].median()]
    return Failure(
        "caller", caller, None, host, port, rows["kind"][0], rows["outcome"][0], int(rows["count"].sum()),
        summary[0], summary[1], dict(statuses), summary[2],
        [Line(origins[origin], number, text) for origin, number, text in dict.fromkeys(ends)],
        [origins[origin] for origin in rows["origin"].unique().sort()], rows,
    )  # fmt: skip


def _hits(rows: pl.DataFrame) -> list[Hit]:
    if rows["address"].null_count() == rows.height:
        return []
    hits = (
        rows.drop_nulls("address")
        .group_by("address", "port")
        .agg(pl.col("count").sum(), first=pl.col("end").min(), last=pl.col("start").max())
        .sort("count", "address", descending=[True, False])
    )
    return [Hit(*row) for row in hits.head(MOST_ADDRESSES).rows()]


def _service_of_address(calls: Calls, address: str | None, when: datetime | None) -> Subject | None:
    pod = calls.cluster.pod_at(address, when) if address else None
    services = calls.services.of(calls.cluster.workload_of(pod)) if pod else []
    return services[0].subject if services else None


def _aim(failure: Failure, calls: Calls, host: str) -> None:
    caller = failure.caller
    service = calls.service_for(host, caller.namespace if caller else None)
    if service:
        failure.service = service.subject
    elif not LOOPBACK.fullmatch(host) and (of_pod := _service_of_address(calls, host, failure.end)):
        failure.service = of_pod
        failure.hits = [Hit(host, failure.port, failure.count, failure.start, failure.end)]
    named = [c for c in (calls.of(caller) if caller else []) if c.host == host or (service and c.service is service)]
    failure.call = next((call for call in named if call.port == failure.port), named[0] if named else None)
    if failure.port is None and failure.call:
        failure.port = failure.call.port


def _unwrap_relayed(failures: list[Failure], calls: Calls) -> Iterator[Failure]:
    """An error often quotes the callee's own. The address in it is then one that only the callee is set to use."""
    own = {(failure.caller, failure.host) for failure in failures}
    for failure in failures:
        relay = (
            _relay(calls, failure.caller, failure.host)
            if failure.caller and failure.host and not failure.call
            else None
        )
        if relay is None or failure.host is None:
            yield failure
            continue
        call, callee = relay
        service = call.service.subject if call.service else None
        yield replace(failure, call=call, host=call.host, port=call.port, kind="answered", service=service, hits=[])
        if (callee, failure.host) not in own:
            inner = replace(failure, caller=callee)
            _aim(inner, calls, failure.host)
            yield inner


def _relay(calls: Calls, caller: Workload, host: str) -> tuple[Call, Workload] | None:
    for call in calls.of(caller):
        for callee in calls.services.workloads(call.service.subject) if call.service else []:
            if any(host in (own.host, *(own.service.ips if own.service else ())) for own in calls.of(callee)):
                return call, callee
    return None


def _aim_by_settings(failure: Failure, calls: Calls, caller: Workload) -> None:
    """Many error lines name no address. The caller's settings do, if they leave one candidate."""
    candidates = list({(call.host, call.port): call for call in calls.of(caller)}.values())
    if failure.kind == "answered":
        candidates = [call for call in candidates if not call.is_database]  # A database sends no HTTP status.
    failure.guessed = len(candidates) > 1
    if failure.guessed and failure.kind in _DATABASE_KINDS:
        candidates = [call for call in candidates if call.is_database]
    elif failure.guessed and failure.kind == "name-not-found":
        candidates = [call for call in candidates if not call.service]
    elif failure.guessed:
        candidates = [c for c in candidates if c.service and not calls.services.served_since(c.service.subject, None)]
    if len(candidates) == 1:
        failure.call = call = candidates[0]
        failure.host, failure.port = call.host, call.port
        failure.service = call.service.subject if call.service else None


def _echoes(failure: Failure, proxied: list[Failure], calls: Calls) -> bool:
    """A client's line about a request that a proxy logged too is the same request."""
    behind = calls.services.workloads(failure.service)
    if failure.caller in calls.ingress_controllers:
        return bool(proxied)
    if any(workload in calls.ingress_controllers for workload in behind):
        seen = (other for other in proxied if other.source == "edge")
    else:
        seen = (
            o for o in proxied if o.source == "caller" and (o.caller, o.service) == (failure.caller, failure.service)
        )
    return any(overlap(failure.start, failure.end, other.start, other.end, WINDOW_GAP) for other in seen)


def _lasts_to_the_end(failure: Failure, now: datetime) -> bool:
    if failure.end is None or failure.start is None:
        # With no times, a container's previous log is past if the container has recovered.
        return not (all(o.previous for o in failure.origins) and failure.caller and not failure.caller.unready)
    pause = 4 * (failure.end - failure.start) / failure.rows.height  # Longer than this, and the failures have ceased.
    log_end = latest(origin.last for origin in failure.origins) or now
    if failure.source == "edge":
        return log_end - failure.end <= max(3 * SECOND, pause)
    # A log is read some time before the capture ends, and one that holds only errors ends with the last of them.
    went_on = log_end - failure.end > max(8 * SECOND, pause) and not (failure.caller and failure.caller.unready)
    return not went_on and now - failure.end <= max(2 * WINDOW_GAP, pause)


def by_service(failures: list[Failure]) -> dict[Subject | None, list[Failure]]:
    index = defaultdict(list)
    for failure in failures:
        index[failure.service].append(failure)
    return index
