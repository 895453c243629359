from collections import namedtuple

import pytest

from kpost.cli import run
from tests.render.incidents import outage

Result = namedtuple("Result", "status out err")


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


@pytest.fixture
def kpost(here, capfd, monkeypatch):
    monkeypatch.setenv("KPOST_DEBUG", "1")
    return lambda *words: Result(run([str(word) for word in words]), *capfd.readouterr())


@pytest.fixture
def bundle(scene):
    return outage(scene).write()
