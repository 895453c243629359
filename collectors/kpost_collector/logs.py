"""Reads containers' logs, those that matter most first, within caps on lines, bytes, files and time."""

from __future__ import annotations

import re
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any
from urllib.parse import quote

from .capture import Capture
from .inventory import Inventory, Pod
from .process import CALLS_AT_ONCE, NO_ANSWER, Call, not_run
from .roles import DNS, INGRESS
from .tail import Tail

MIB = 1 << 20
EDGE_CAP, POD_CAP = (100_000, 11 * MIB), (10_000, 2 * MIB)  # lines, bytes; the kubelet rotates at 10 MiB
MOST_FILES, MOST_BYTES, MOST_SECONDS = 400, 256 * MIB, 300
MOST_TERMINATING, MOST_FOLLOWED = 150, 20
_NODE_TIMEOUTS = 2
_STAMP = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")


def log_path(namespace: str, pod: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{pod}/log"


class Logs:
    def __init__(self, capture: Capture, inventory: Inventory) -> None:
        self.capture, self.inventory = capture, inventory
        self._claimed: set[tuple[str, str, str, str, bool]] = set()
        self._denied: set[str] = set()
        self._timeouts: Counter[str] = Counter()
        self._bytes = self._following = self._left_out = 0
        self._lock = threading.Lock()
        self._urgent = ThreadPoolExecutor(MOST_FOLLOWED + CALLS_AT_ONCE)
        self._futures: list[Future[object]] = []

    def rescue(self, pod: Pod, follow_until: float | None) -> None:
        """Starts on a terminating pod's logs at once: they go when its containers do."""
        for container, previous in pod.logs:
            with self._lock:
                if len(self._claimed) >= MOST_TERMINATING or not self._claim(pod, container, previous):
                    continue
                follow = not previous and follow_until is not None and self._following < MOST_FOLLOWED
                self._following += follow
                until = follow_until if follow else None
                self._futures.append(self.capture.submit(self._urgent, self._read, pod, container, previous, until))

    def wait(self) -> None:
        self._urgent.shutdown()
        for future in self._futures:
            future.result()

    def read_the_rest(self) -> None:
        deadline, jobs = time.monotonic() + MOST_SECONDS, []
        one_large_log = threading.Lock()
        for pod in self.inventory.pods_by_priority():
            for container, previous in pod.logs:
                if len(self._claimed) >= MOST_FILES:
                    self._left_out += 1
                elif self._claim(pod, container, previous):
                    jobs.append((pod, container, previous))

        def read(pod: Pod, container: str, previous: bool) -> None:
            # The ingress's and DNS's logs are the largest things held in memory, so they take turns.
            with one_large_log if pod.role in (INGRESS, DNS) else nullcontext():
                if self._bytes < MOST_BYTES and time.monotonic() < deadline and not self.capture.stopped:
                    self._read(pod, container, previous, None)
                else:
                    self._left_out += 1

        self.capture.each(read, jobs, CALLS_AT_ONCE - 1)
        if self._left_out:
            caps = f"the cap of {MOST_FILES} logs, {MOST_BYTES // MIB} MiB or {MOST_SECONDS} s was reached"
            reason = f"at least {self._left_out} logs were left out: {'interrupted' if self.capture.stopped else caps}"
            self.capture.record(not_run([], reason), "logs", status="skipped")

    def _claim(self, pod: Pod, container: str, previous: bool) -> bool:
        key = (pod.namespace, pod.name, pod.uid, container, previous)
        is_new = key not in self._claimed
        self._claimed.add(key)
        return is_new

    def _read(self, pod: Pod, container: str, previous: bool, follow_until: float | None) -> None:
        kubectl = self.capture.kubectl
        lines, size = EDGE_CAP if pod.role in (INGRESS, DNS) else POD_CAP
        argv = kubectl.raw(
            log_path(quote(pod.namespace, safe=""), quote(pod.name, safe="")),
            container=container,
            timestamps="true",
            tailLines=lines + 1,  # one more, to learn whether the cap cut anything
            previous=previous and "true",
            sinceTime=not previous and self.capture.options.since,
            follow=follow_until and "true",
        )
        tail = Tail(size)
        if pod.namespace in self._denied:
            call = None
        elif self.inventory.is_unreachable(pod.node) or self._timeouts[pod.node] >= _NODE_TIMEOUTS:
            call = not_run(argv, f"not tried: node {pod.node} does not answer")
        elif follow_until:
            call = kubectl.runner.stream(argv, tail.add, max(follow_until - time.monotonic(), 2))
            call.error = None if call.code is None else call.error
        else:
            call = kubectl.runner.run(argv, tail.add, min(kubectl.timeout, 30))
            self._timeouts[pod.node] += call.said(f"{NO_ANSWER}|dial tcp") and not tail.size
        with self._lock:
            self._following -= follow_until is not None
        if call:
            if tail.count(b"\n") > lines:
                tail.drop_through(0)
            self._save(call, tail, pod, f"{container}.previous" if previous else container)

    def _save(self, call: Call, tail: Tail, pod: Pod, stem: str) -> None:
        first = tail.blocks[0] if tail.size else b""
        if first.startswith((b"unable to retrieve container logs", b"failed to try resolving symlinks")):
            call.error = first[:300].decode(errors="replace").strip()
            tail.clear()
        if call.status == "denied":
            self._denied.add(pod.namespace)
        more: dict[str, Any] = {"pod": pod.name}
        if tail.size:
            parts = (quote(part, safe="").replace("..", "_") for part in (pod.namespace, pod.name, stem))
            more["file"] = f"logs/{'/'.join(parts)}.log"
            self._bytes += tail.size
            self.capture.save_text(more["file"], tail.blocks)
            # The kubelet serves only its newest file, so nothing is known of the time before the first line.
            last = _stamp(tail.blocks[-1].splitlines()[-1])
            more["covers"] = {"from": _stamp(first), "to": last if call.error else call.end}
            if tail.cut or call.error:
                more.update(status="truncated", error=call.error or "older lines were cut at the cap")
        elif call.said("not tried"):
            more["status"] = "skipped"
        self.capture.record(call, "logs", pod.namespace, **more)


def _stamp(line: bytes) -> str | None:
    found = _STAMP.match(line)
    return found.group().decode() if found else None
