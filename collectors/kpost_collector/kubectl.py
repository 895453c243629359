"""One cluster as kubectl reaches it, and a plain account of why when it cannot."""

from __future__ import annotations

import json
import os
import shutil
from typing import Any
from urllib.parse import urlencode, urlsplit

from .process import NO_ANSWER, Call, Runner, not_run

LOGIN_FAILED = r"Unauthorized|must be logged in|provide credentials|getting credentials"
UNREACHABLE = rf"{NO_ANSWER}|Unable to connect|connection to the server"
_FAILURES_BEFORE_GIVING_UP = 6


class CannotCollect(Exception):
    """Something that the user can mend; the message says how."""


class Kubectl:
    def __init__(self, runner: Runner, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        """Reads the kubeconfig, and does not call the cluster yet."""
        if not shutil.which("kubectl"):
            raise CannotCollect("kubectl is not on the PATH. Install it, or run the collector where you run kubectl.")
        if kubeconfig and not os.path.exists(kubeconfig):
            raise CannotCollect(f"the kubeconfig {kubeconfig} does not exist.")
        self.runner, self.timeout = runner, timeout
        self._base = ["kubectl"] + ([f"--kubeconfig={kubeconfig}"] if kubeconfig else [])
        self._failures_in_a_row = 0
        self.context, self.namespace, self.server = self._read_config(context)
        self._prefix = ""

    def _read_config(self, context: str | None) -> tuple[str, str, str]:
        chosen = [f"--context={context}"] if context else []
        call, config = self.json(self.argv(*chosen, "config", "view", "--minify", "-o", "json"))
        if call.said("current-context must exist"):
            if "KUBERNETES_SERVICE_HOST" in os.environ:
                return "in-cluster", "default", ""
            raise CannotCollect(f"kubectl has no current context. Pass --context or --kubeconfig. {self._contexts()}")
        if call.said("cannot locate context|context was not found|context .* does not exist"):
            raise CannotCollect(f"the kubeconfig has no such context ({call.error}). {self._contexts()}")
        if call.error or not config.get("contexts") or not config.get("clusters"):
            raise CannotCollect(f"kubectl cannot use its kubeconfig: {call.error or 'it names no cluster'}")
        entry = config["contexts"][0]
        # Named on every call: `use-context` in another terminal must not move a running collection.
        self._base.append(f"--context={entry['name']}")
        server = config["clusters"][0]["cluster"].get("server", "")
        return entry["name"], entry["context"].get("namespace") or "default", server

    def _contexts(self) -> str:
        names = bytearray()
        self.runner.run(self.argv("config", "get-contexts", "-o", "name"), names.extend, self.timeout)
        return f"Contexts: {', '.join(names.decode(errors='replace').split()[:20]) or 'none'}."

    def connect(self) -> tuple[Call, dict[str, Any]]:
        """The first call to the cluster: `kubectl version`."""
        call, version = self.json(self.argv("version", "-o", "json"), min(self.timeout, 20))
        self._check_login(call)
        if call.status == "failed":
            hint = " A login that prompts cannot do so here: run `kubectl version` first." * call.said(NO_ANSWER)
            where = urlsplit(self.server).netloc.rpartition("@")[2]
            raise CannotCollect(
                f"cannot reach the API server {where} of context {self.context}: {call.error}. "
                f"Check the context, and your VPN or tunnel.{hint}"
            )
        return call, version

    def api_groups(self) -> dict[str, Any]:
        """Also learns whether `get --raw` drops the path of the server's URL, as kubectl did through 1.33.

        Rancher and other proxies route by that path. It is tried with the path first: without, the proxy may
        answer for another cluster, whereas a path given twice is only refused.
        """
        self._prefix = urlsplit(self.server).path.rstrip("/")
        call, answer = self.json(self.raw("/apis"))
        if self._prefix and not answer.get("groups"):
            if call.code != 0 and not call.said(r"\(NotFound\)|\(Forbidden\)"):
                self._check_login(call)
                raise CannotCollect(f"the proxy in front of context {self.context} failed: {call.error}")
            self._prefix = ""
            call, answer = self.json(self.raw("/apis"))
        self._check_login(call)
        return answer

    def _check_login(self, call: Call) -> None:
        if call.said(LOGIN_FAILED):
            raise CannotCollect(
                f"the login for context {self.context} has expired or was refused. Log in again, "
                f"until `kubectl get pods` works. kubectl said: {call.error}"
            )

    def argv(self, *words: str) -> list[str]:
        return [*self._base, *words]

    def raw(self, path: str, **query: object) -> list[str]:
        given = urlencode({name: value for name, value in query.items() if value})
        return self.argv("get", "--raw", self._prefix + path + ("?" + given if given else ""))

    def read(self, argv: list[str], seconds: float | None = None) -> tuple[Call, bytearray]:
        output = bytearray()
        if self._failures_in_a_row >= _FAILURES_BEFORE_GIVING_UP:
            return not_run(argv, "not tried: the API server stopped answering, or the login expired"), output
        call = self.runner.run(argv, output.extend, seconds or self.timeout)
        self._failures_in_a_row = self._failures_in_a_row + 1 if call.said(f"{UNREACHABLE}|{LOGIN_FAILED}") else 0
        return call, output

    def json(self, argv: list[str], seconds: float | None = None) -> tuple[Call, dict[str, Any]]:
        call, output = self.read(argv, seconds)
        return call, decoded(call, output)


def decoded(call: Call, output: bytearray) -> dict[str, Any]:
    """The JSON object that a call printed, past any banner of a wrapper script. Anything else fails the call."""
    if call.error:
        return {}
    try:
        del output[: output.index(b"{")]
        text = output.decode(errors="replace")
        output.clear()
        document: dict[str, Any] = json.loads(text)
    except ValueError:
        call.error = "the answer is not JSON; is a proxy or a login page in the way?"
        return {}
    return document
