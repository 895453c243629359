"""Packs this very package as one file that Python can run."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

# Old syntax only, so that an old Python gets this message and not a SyntaxError.
_MAIN = """import os
import sys

if sys.version_info < (3, 8):
    sys.stderr.write("The kpost collector needs Python 3.8 or later.\\n")
    sys.exit(2)

from kpost_collector.cli import main

words = sys.argv[1:]
sys.exit(main(words[1:] if words[:1] == ["collect"] else words, os.path.basename(sys.argv[0])))
"""


def build_pyz() -> bytes:
    """The same bytes for the same source, so that a checksum can be approved once."""
    sources = {f"{__package__}/{path.name}": path.read_bytes() for path in Path(__file__).parent.glob("*.py")}
    sources["__main__.py"] = _MAIN.encode()
    output = io.BytesIO()
    output.write(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(output, "w") as archive:
        for name in sorted(sources):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, sources[name])
    return output.getvalue()
