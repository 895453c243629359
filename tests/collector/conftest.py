import shutil
from types import SimpleNamespace

import pytest

from kpost_collector.cli import main
from tests.collector.archive import Archive
from tests.collector.mock_api import PATH, MockApi, node, pod


@pytest.fixture
def api(tmp_path, monkeypatch):
    """A mock cluster with one pod. It is the only one that kubectl knows, and the test runs in an empty folder."""
    if not shutil.which("kubectl", path=PATH):
        pytest.skip("kubectl is not installed; the collector's tests run it against a mock API server")
    server = MockApi()
    server.objects = {"pods": [pod("web-1")], "nodes": [node("node-1")]}
    for folder in ("bin", "out"):
        (tmp_path / folder).mkdir()
    (tmp_path / "kubeconfig").write_text(server.kubeconfig())
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{PATH}")
    monkeypatch.setenv("KPOST_DEBUG", "1")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.chdir(tmp_path / "out")
    yield server
    server.close()


@pytest.fixture
def collect(api, tmp_path, capsys):
    def run(*arguments):
        code = main(list(arguments))
        printed, written = capsys.readouterr(), list((tmp_path / "out").iterdir())
        bundle = Archive(printed.out.strip()) if printed.out.strip().endswith(".tgz") else None
        return SimpleNamespace(code=code, out=printed.out, err=printed.err, written=written, bundle=bundle)

    return run
