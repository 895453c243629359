"""Records pods, slices and events as they change, so that a rollout is caught in the act."""

from __future__ import annotations

import json
import math
import threading
import time
from typing import Any

from . import clock
from .capture import Capture
from .inventory import TERMINATING, pod_of
from .logs import Logs
from .objects import EXPIRED, Lister
from .process import Call
from .redact import to_json
from .resources import PODS, SLICES, Resource

MOST_BYTES = 256 << 20
_SECONDS_PER_CALL = 240
_FAILURES_IN_A_ROW = 5


class Watch:
    """One resource in one namespace, or in all."""

    def __init__(self, capture: Capture, lister: Lister, logs: Logs, resource: Resource, namespace: str | None) -> None:
        self.capture, self.lister, self.logs = capture, lister, logs
        self.resource, self.namespace = resource, namespace
        self.started = threading.Event()
        self._path = resource.path("v1", namespace)
        self._file = f"watch/{resource.name}.jsonl"
        self._version = ""
        self._pending = bytearray()
        self._error: str | None = None
        self._bytes = 0
        self._until = 0.0

    def run(self, until: float) -> None:
        self._until, failures = until, 0
        try:
            while time.monotonic() < until and not self.capture.stopped and failures < _FAILURES_IN_A_ROW:
                call = None if self._version else self._find_the_present()
                self.started.set()
                if call is None or not call.error:
                    call = self._stream()
                status = "truncated" if call.said(EXPIRED) or self._bytes > MOST_BYTES else call.status
                covers = {"from": call.start, "to": call.end} if status in ("ok", "truncated") else None
                file = self._file if self._bytes else None
                self.capture.record(
                    call, "watch", self.namespace, watched=self.resource.name, status=status, file=file, covers=covers
                )
                if status == "denied" or self._bytes > MOST_BYTES:
                    break
                if call.said(EXPIRED):
                    self._version = ""
                failures = failures + 1 if status == "failed" else 0
                self.capture.kubectl.runner.stop.wait(min(0.5 * 2**failures, max(until - time.monotonic(), 0)))
        finally:
            self.started.set()

    def _find_the_present(self) -> Call:
        """A slice's change means nothing without its state before, so slices start with a list; the rest do not."""

        def baseline(_: Call, page: dict[str, Any]) -> None:
            self._version = self._version or page["metadata"].get("resourceVersion", "")
            kind = {"kind": "EndpointSlice", "apiVersion": page.get("apiVersion")}
            self._write([{"type": "ADDED", "initial": True, "object": {**kind, **item}} for item in page["items"]])

        if self.resource is SLICES:
            return self.lister.walk(SLICES, self.namespace, baseline)
        call, page = self.capture.kubectl.json(self.capture.kubectl.raw(self._path, limit=1))
        self._version = page.get("metadata", {}).get("resourceVersion", "")
        return call

    def _stream(self) -> Call:
        kubectl, left = self.capture.kubectl, self._until - time.monotonic()
        seconds = max(1, min(math.ceil(left), _SECONDS_PER_CALL))
        argv = kubectl.raw(
            self._path, watch="true", resourceVersion=self._version, allowWatchBookmarks="true", timeoutSeconds=seconds
        )
        self._pending.clear()
        self._error = None
        call = kubectl.runner.stream(argv, self._receive, min(left, seconds + 10))
        # The collector ending a watch is the usual way for it to end.
        call.error = self._error or (None if call.code is None else call.error)
        return call

    def _receive(self, data: bytes) -> None:
        self._pending += data
        end, changes = self._pending.rfind(b"\n") + 1, []
        for line in self._pending[:end].splitlines():
            try:
                event = json.loads(line)
                kind, item = event["type"], event["object"]
            except (ValueError, KeyError, TypeError):
                continue  # a wrapper script's banner
            if kind == "ERROR":
                self._error = f"({item.get('reason')}) {item.get('message')}; changes may have been missed"
                continue
            self._version = item["metadata"].get("resourceVersion", self._version)
            if kind != "BOOKMARK":
                changes.append({"type": kind, "object": item})
            if kind == "MODIFIED" and self.resource is PODS and pod_of(item).state == TERMINATING:
                self.logs.rescue(pod_of(item), self._until)
        del self._pending[:end]
        self._write(changes)

    def _write(self, changes: list[dict[str, Any]]) -> None:
        if self._bytes > MOST_BYTES:
            self._error = f"later changes were cut at {MOST_BYTES >> 20} MiB"
        elif changes:
            received = clock.now()
            texts: set[str] = set()
            self.capture.redactor.redact(changes, texts)
            lines = "".join(to_json({"received_at": received, **change}) + "\n" for change in changes)
            self._bytes += len(lines)
            self.capture.bundle.append(self._file, lines, texts)
