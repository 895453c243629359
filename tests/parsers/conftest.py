"""The parsers are tested through the reader, as they are used."""

from tests.reading.conftest import read_files, read_text, save

__all__ = ["read_files", "read_text", "save"]
