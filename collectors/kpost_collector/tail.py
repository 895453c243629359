"""Keeps the newest lines of a stream. The API's own `limitBytes` would keep the oldest."""

from __future__ import annotations


class Tail:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.data = bytearray()
        self.cut = False

    def add(self, data: bytes) -> None:
        self.data += data
        if len(self.data) > self.most_bytes:
            self.drop_through(len(self.data) - self.most_bytes - 1)

    def drop_through(self, position: int) -> None:
        """Drops everything up to the end of the line that holds this byte."""
        del self.data[: self.data.find(b"\n", position) + 1 or position + 1]
        self.cut = True
