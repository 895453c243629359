import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kpost_collector.collect import Collection
from kpost_collector.export import build_pyz
from tests.collector.archive import Archive
from tests.collector.mock_api import Refusal


@pytest.fixture
def exported(tmp_path):
    (tmp_path / "collector.pyz").write_bytes(build_pyz())
    return [sys.executable, "-I", "-S", str(tmp_path / "collector.pyz")]


def assert_refused(result, message):
    assert (result.code, result.written) == (2, [])
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o json", "-o names the bundle's file"),
        ("-oyaml", "-o names the bundle's file"),
        ("-o .", "is not a file"),
        ("-o missing/x.tgz", "No such file or directory"),
        ("-n shop -A", "not allowed with"),
        ("-n ../secrets", "not a namespace's name"),
        ("--since yesterday", "not a duration"),
        ("--since 2999-01-01", "in the future"),
        ("--watch 5", "not a duration"),
        ("--context prod", "Contexts: mock."),
        ("--kubeconfig missing", "does not exist"),
        ("--kubeconfig /dev/null", "no current context"),
    ],
)
def test_bad_usage_is_explained_before_any_call(api, collect, arguments, message):
    assert_refused(collect(*arguments.split()), message)
    assert api.requests == []


@pytest.mark.parametrize(
    ("ending", "refusal", "message"),
    [
        ("", Refusal(401, "Unauthorized", "Unauthorized"), "has expired"),
        ("/apis", Refusal(401, "Unauthorized", "Unauthorized"), "has expired"),
        ("/shop", Refusal(404, "NotFound", 'namespaces "shop" not found'), "has no namespace shop"),
        ("s", Refusal(403, "Forbidden", "it is forbidden"), "nothing could be read"),
    ],
)
def test_a_cluster_that_gives_nothing_is_explained(api, collect, ending, refusal, message):
    def refuse(path, query):
        if path.endswith(ending):
            raise refusal

    api.intercept = refuse
    assert_refused(collect(), message)


def test_an_unreachable_server_is_explained(api, collect):
    api.close()
    assert_refused(collect(), f"cannot reach the API server 127.0.0.1:{api.server_port}")


def test_a_missing_kubectl_is_explained(collect, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert_refused(collect(), "kubectl is not on the PATH")


def test_an_existing_file_needs_force(api, collect):
    Path("x.tgz").write_text("mine")
    assert (collect("-o", "x.tgz").code, Path("x.tgz").read_text(), api.requests) == (2, "mine", [])
    assert collect("-A", "-o", "x.tgz", "--force").bundle.names("pods") == ["web-1"]


def test_a_dry_run_calls_nothing_and_shows_the_real_calls(api, collect):
    planned = collect("-n", "shop", "--dry-run")
    assert (planned.code, planned.written, api.requests) == (0, [], [])
    made = [entry["argv"][-1] for entry in collect("-n", "shop").bundle.commands(status="ok") if not entry["covers"]]
    assert len(made) > 20
    assert [path for path in made if path not in planned.out] == []


def test_a_bug_exits_70_without_a_traceback(collect, monkeypatch):
    monkeypatch.delenv("KPOST_DEBUG")
    monkeypatch.setattr(Collection, "_find_plumbing", lambda _: 1 / 0)
    result = collect()
    assert (result.code, result.written) == (70, [])
    assert "ZeroDivisionError" in result.err and "Traceback" not in result.err


def test_running_out_of_space_leaves_nothing_behind(api, exported):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run([*exported, "-A"], capture_output=True, text=True, preexec_fn=limit)
    assert (done.returncode, os.listdir()) == (2, [])
    assert "the disk is full" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupt_keeps_a_marked_bundle(api, exported, number):
    def interrupt(path, query):
        if path.endswith("/log"):
            process.send_signal(number)
            api.closing.wait(60)

    api.intercept = interrupt
    heed = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    process = subprocess.Popen([*exported, "-A", "-o", "x.tgz"], preexec_fn=heed)
    assert process.wait(50) == 130
    bundle = Archive("x.tgz")
    assert (bundle.manifest["interrupted"], bundle.names("pods"), os.listdir()) == (True, ["web-1"], ["x.tgz"])


def test_the_export_is_repeatable_and_runs_alone(exported):
    assert Path(exported[-1]).read_bytes() == build_pyz()
    assert build_pyz().startswith(b"#!/usr/bin/env python3\n")
    assert "collector.pyz -n shop --watch 5m" in subprocess.check_output([*exported, "--help"], text=True)
