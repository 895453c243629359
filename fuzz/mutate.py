"""Changes that keep an input's shape, which random bytes seldom do: odd values in place of words, and lines moved."""

import random
import re

WORD = re.compile(rb'\d{4}-\d\d-\d\dT[\d:.]+Z|"[^"\n]*"|[A-Za-z][\w-]*|\d+')
ODD = [
    b"", b"0", b"-1", b"65536", b"9" * 30, b"1e999", b"NaN", b"null", b'""', b"[]", b"{}", b"[{}]", b"<none>",
    b"0001-01-01T00:00:00+23:59", b"9999-12-31T23:59:59-23:59", b"2026-02-30T25:61:61Z", b"2026-03-01T12:00:00",
    "\u00b2".encode(), b'"\\ud800"', "\u0663".encode(), "\u2028".encode(), b"\0", b"\r", b"a" * 3000, b" " * 3000,
]  # fmt: skip


def mutate(data, seed):
    chance = random.Random(seed)
    words = list(WORD.finditer(data))
    if words and chance.random() < 0.8:
        word = chance.choice(words)
        other = chance.choice(ODD) if chance.random() < 0.7 else chance.choice(words)[0]
        return data[: word.start()] + other + data[word.end() :]
    lines = data.split(b"\n")
    moved = lines.pop(chance.randrange(len(lines)))
    for _ in range(chance.randrange(3)):
        lines.insert(chance.randrange(len(lines) + 1), moved)
    return b"\n".join(lines)
