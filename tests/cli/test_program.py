"""What only a real process shows: imports, terminals, pipes and signals."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from kpost_collector import __version__

KPOST = [sys.executable, "-m", "kpost"]


def on_terminal(*words, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen([*KPOST, *words], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux ends a closed terminal with an error.
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("words", [["--help"], ["analyze", "--help"], ["collect", "--help"], ["explain"]])
def test_help_and_collect_import_no_polars(words):
    result = subprocess.run([sys.executable, "-X", "importtime", *KPOST[1:], *words], capture_output=True, text=True)
    assert result.returncode == 0
    assert "kpost.cli" in result.stderr
    assert "polars" not in result.stderr


def test_version(kpost):
    assert kpost("--version") == (0, f"kpost {__version__}\n", "")


def test_collect_gets_its_arguments_as_typed(kpost, monkeypatch):
    calls = []
    monkeypatch.setattr("kpost_collector.cli.main", lambda argv, prog: calls.append((argv, prog)) or 3)
    assert kpost("collect", "-n", "shop", "-A", "--since=5m", "-h").status == 3
    assert calls == [(["-n", "shop", "-A", "--since=5m", "-h"], "kpost collect")]


def test_the_exported_collector_runs_and_is_not_overwritten(kpost):
    assert kpost("export-collector", "kpost.pyz").status == 0
    assert __version__ in subprocess.check_output([sys.executable, "-S", "kpost.pyz", "--version"], text=True)
    assert kpost("export-collector", "kpost.pyz").status == 2


def test_completion_offers_codes():
    typed = {"_KPOST_COMPLETE": "complete_bash", "COMP_WORDS": "kpost explain finali", "COMP_CWORD": "2"}
    assert subprocess.check_output(KPOST, env=os.environ | typed, text=True).split() == ["finalizer-stuck"]


def test_a_terminal_gets_progress_and_bold(bundle, here):
    shown = on_terminal("analyze", bundle)
    assert "Reading: " in shown
    assert "\x1b[1m" in shown


def test_no_color():
    assert "\x1b[1m" in on_terminal("explain")
    assert "\x1b" not in on_terminal("explain", NO_COLOR="1")


def test_a_reader_that_leaves_early_does_not_hide_the_gate(bundle):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["analyze", bundle, "-o", "-", "--fail-on", "likely"]
    result = subprocess.run([*KPOST, *words], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == 1
    assert all(line.startswith("--fail-on") for line in result.stderr.splitlines())


def test_ctrl_c_exits_130_and_leaves_no_file(here):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    as_in_a_shell = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*KPOST, "analyze", "-"], **pipes, **as_in_a_shell) as process:
        process.stdin.write(b"a line\n" * 100_000)  # More than a pipe holds, so it has begun to read.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    assert not list(here.iterdir())


def test_the_same_input_gives_the_same_bytes_in_any_locale(bundle):
    settings = [{"PYTHONHASHSEED": "1", "TZ": "Asia/Tokyo"}, {"PYTHONHASHSEED": "2", "PYTHONIOENCODING": "ascii"}]
    words = [*KPOST, "analyze", bundle, "--format", "html", "-o", "-"]
    first, second = (subprocess.check_output(words, env=os.environ | setting) for setting in settings)
    assert first == second
