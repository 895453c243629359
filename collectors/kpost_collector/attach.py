"""Adds the user's own files, such as an audit log, through the same redaction as everything else."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
import zlib
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Iterator, TextIO

from .capture import Capture, batches
from .kubectl import CannotCollect
from .process import INTERRUPTED, not_run
from .redact import Redactor, to_json
from .secrets import MASK

_LARGEST_DOCUMENT = 8 << 20
_UNREADABLE = (OSError, EOFError, zlib.error)
_FIELD = re.compile(r"""(\s*(?:- )?)["']?([\w./-]+)["']?:(?:\s+(.*?),?)?\s*""")
_MASKED_BLOCKS = ("data", "stringData", "binaryData", "annotations", "args", "command")


def files_to_attach(paths: list[Path]) -> dict[str, Path]:
    """By name in the bundle. Checked before any work, so that a typing slip does not cost a collection."""
    files: dict[str, Path] = {}
    for path in paths:
        inside = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        for file in inside:
            try:
                if file.exists() and not file.is_file():
                    raise CannotCollect(f"cannot attach {file}: it is not a regular file; save it to one first")
                with _open(file) as text:
                    if "\0" in text.read(4096):
                        raise CannotCollect(f"cannot attach {file}: it is not text, so it cannot be redacted")
            except _UNREADABLE as error:
                raise CannotCollect(f"cannot attach {file}: {getattr(error, 'strerror', None) or error}") from None
            relative = Path(path.resolve().name) / file.relative_to(path) if path.is_dir() else Path(file.name)
            name = re.sub(r"\.gz$", "", relative.as_posix())
            files[f"attached/{len(files)}-{name}" if f"attached/{name}" in files else f"attached/{name}"] = file
    return files


def attach(capture: Capture, name: str, path: Path) -> None:
    call, saved = not_run(["attach", path.name], ""), False
    blocks = _redacted_blocks(capture.redactor, path)
    while True:
        try:
            block = next(blocks, None)
        except _UNREADABLE as error:
            block, call.error = None, str(error)
        if block is None or capture.stopped:
            break
        capture.bundle.append(name, block)
        saved = True
    call.error = call.error or (None if block is None else INTERRUPTED)
    status = "truncated" if saved and call.error else call.status
    capture.record(call, "attached", file=name if saved else None, status=status)


def _open(path: Path) -> TextIO:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    stream = gzip.GzipFile(path) if is_gzip else path.open("rb")
    is_utf16 = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def _redacted_blocks(redactor: Redactor, path: Path) -> Iterator[str]:
    with _open(path) as text:
        start = text.read(_LARGEST_DOCUMENT) + text.readline()
        with suppress(ValueError, RecursionError):
            document = json.loads(start)
            if "\n" in start.strip():
                redactor.redact(document, set())
                yield json.dumps(document, ensure_ascii=False, indent=1) + "\n"
                start = ""
        fields = _Fields(redactor)
        lines = chain(re.findall(r".*\n|.+", start), text)
        yield from map(redactor.text, batches(_json_line(redactor, line) or fields.redact(line) for line in lines))


def _json_line(redactor: Redactor, line: str) -> str | None:
    """A line that ends in a JSON object, perhaps after a timestamp."""
    prefix, brace, rest = line.partition("{")
    if not rest.startswith('"'):
        return None
    try:
        record = json.loads(brace + rest)
    except (ValueError, RecursionError):
        return None
    before = to_json(record)
    redactor.redact(record, set())
    after = to_json(record)
    return line if after == before else f"{prefix}{after}\n"


class _Fields:
    """Redacts YAML, and JSON that could not be decoded whole, by indentation: the standard library has no parser."""

    def __init__(self, redactor: Redactor) -> None:
        self._values = redactor.values
        self._name = ""
        self._block: tuple[str, int] | None = None

    def redact(self, line: str) -> str:
        body, field = line.lstrip(), _FIELD.fullmatch(line) if len(line) < 65536 else None
        depth = len(line) - len(body) + 2 * body.startswith("- ")
        if body and self._block and depth > self._block[1]:
            return self._inside_block(line, self._block[0], field)
        self._block = self._block if not body else None
        if not field:
            return line
        key, value = field.group(2), (field.group(3) or "").strip("\"'")
        if key == "name":
            self._name = value
        elif (key in _MASKED_BLOCKS and value in ("", "{", "[")) or (key == "value" and value[:1] in ("|", ">")):
            self._block = (key, len(field.group(1)))
        elif key in ("args", "command") and value.startswith("["):
            return _with_value(field, self._values.hide(value, secret=False))
        elif key == "value":
            return _with_value(field, self._values.setting(self._name, value))
        return line

    def _inside_block(self, line: str, block: str, field: re.Match[str] | None) -> str:
        if field and block in _MASKED_BLOCKS[:4]:
            value = (field.group(3) or "").strip("\"'")
            if value[:1] in "|>":
                return line
            return _with_value(field, self._values.setting(field.group(2), value) if block == "annotations" else MASK)
        start = re.match(r"\s*(?:- )?", line)
        comma = "," * line.rstrip().endswith(",")
        return f'{start.group() if start else ""}"{MASK}"{comma}\n'


def _with_value(field: re.Match[str], value: str) -> str:
    line = field.string
    return line[: field.start(3)] + json.dumps(value) + line[field.end(3) :] if MASK in value else line
