"""Runs kubectl and ssh: a few at once, each with a deadline, and none left behind."""

from __future__ import annotations

import os
import re
import selectors
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Callable

from . import clock, secrets

CALLS_AT_ONCE = 4
INTERRUPTED = "interrupted"
NO_ANSWER = "no answer within"
_NOISE = re.compile(r"[IWE]\d{4} |Warning:")

Sink = Callable[[bytes], object]


@dataclass
class Call:
    argv: list[str]
    start: str
    end: str
    error: str | None = None
    code: int | None = None  # None: it did not end by itself

    @property
    def status(self) -> str:
        if self.error is None:
            return "ok"
        if self.error == INTERRUPTED:
            return "skipped"
        return "denied" if re.search(r"\(Forbidden\)|is forbidden", self.error) else "failed"

    def said(self, pattern: str) -> bool:
        return bool(self.error and re.search(pattern, self.error))


def not_run(argv: list[str], reason: str) -> Call:
    return Call(argv, clock.now(), clock.now(), reason)


class Runner:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self._slots = threading.Semaphore(CALLS_AT_ONCE)

    def run(self, argv: list[str], sink: Sink, seconds: float) -> Call:
        with self._slots:
            return self.stream(argv, sink, seconds)

    def stream(self, argv: list[str], sink: Sink, seconds: float) -> Call:
        """For a call that mostly waits, and so takes none of the slots."""
        if self.stop.is_set():
            return not_run(argv, INTERRUPTED)
        start, complaint = clock.now(), bytearray()
        try:
            # In a session of its own, Ctrl-C reaches only the collector, and a login plugin dies with its kubectl.
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            return not_run(argv, f"cannot run {argv[0]}: {error.strerror}")
        with process:
            try:
                code = self._pump(process, sink, complaint, time.monotonic() + seconds)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        if code is None:
            reason = INTERRUPTED if self.stop.is_set() else f"{NO_ANSWER} {seconds:.0f} s"
            return Call(argv, start, clock.now(), reason)
        return Call(argv, start, clock.now(), (_one_line(complaint) or f"exit status {code}") if code else None, code)

    def _pump(self, process: subprocess.Popen[bytes], sink: Sink, complaint: bytearray, deadline: float) -> int | None:
        def complain(data: bytes) -> None:
            complaint[:] = (complaint + data)[-16384:]

        assert process.stdout and process.stderr
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, sink)
            selector.register(process.stderr, selectors.EVENT_READ, complain)
            while not self.stop.is_set() and time.monotonic() < deadline:
                # An ssh master that this call started keeps the pipes open after the call has ended.
                ended = process.poll() is not None
                ready = selector.select(0 if ended else 0.1 if selector.get_map() else 0.002)
                if ended and not ready:
                    return process.returncode
                for key, _ in ready:
                    data = os.read(key.fd, 1 << 16)
                    if data:
                        key.data(data)
                    else:
                        selector.unregister(key.fileobj)
        return None


def _one_line(complaint: bytearray) -> str:
    lines = complaint.decode(errors="replace").strip().splitlines()
    return secrets.mask(" ".join([line.strip() for line in lines if not _NOISE.match(line)] or lines[-1:]))[:600]
