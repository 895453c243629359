"""Keeps the newest lines of a stream. The API's own `limitBytes` would keep the oldest."""

from __future__ import annotations

from collections import deque


class Tail:
    """Holds small blocks of whole lines: one buffer that slides would take three times the memory."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.blocks: deque[bytes] = deque()
        self.size = 0
        self.cut = False

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self.blocks and (len(self.blocks[-1]) < 4096 or not self.blocks[-1].endswith(b"\n")):
            data = self.blocks.pop() + data
        end = data.rfind(b"\n") + 1
        self.blocks.extend(filter(None, (data[:end], data[end:])))
        while self.size > self.most_bytes:
            self.drop_through(self.size - self.most_bytes - 1)

    def drop_through(self, position: int) -> None:
        """Drops the first block up to the end of the line that holds this byte."""
        block = self.blocks.popleft()
        end = block.find(b"\n", position) + 1 or min(position + 1, len(block))
        if end < len(block):
            self.blocks.appendleft(block[end:])
        self.size -= end
        self.cut = True

    def count(self, text: bytes) -> int:
        return sum(block.count(text) for block in self.blocks)

    def clear(self) -> None:
        self.blocks.clear()
        self.size = 0
