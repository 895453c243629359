"""Fixtures for tests that need the running lab named by LAB_NAME. See docs/lab.md."""

import secrets
import subprocess

import pytest

from tests.lab import cluster


class Lab:
    """The running cluster, as seen from its bastion."""

    nodes = tuple(cluster.NODES)
    kubectl = staticmethod(cluster.kubectl)
    apply = staticmethod(cluster.apply)
    on_node = staticmethod(cluster.on_node)
    wait_for = staticmethod(cluster.wait_for)

    def run(self, *command, env=None, timeout=300, **options):
        """Runs a command on the bastion and returns the finished process, whatever its exit status."""
        options = {"capture_output": True, "text": True} | options
        environment = cluster.bastion_env() | (env or {})
        return subprocess.run(cluster.in_hub(*command), env=environment, timeout=timeout, **options)


@pytest.fixture(scope="session")
def lab():
    if not cluster.is_up():
        pytest.skip(f"no lab named {cluster.NAME!r} is up: start one with `python3 -m tests.lab up`")
    if cluster.kubectl("get", "--raw", "/readyz", "--request-timeout=20s", check=False) != "ok":
        pytest.skip(f"the lab named {cluster.NAME!r} does not answer: it is starting, or was killed (docs/lab.md)")
    return Lab()


@pytest.fixture
def namespace(lab):
    """The name of a new namespace, which is deleted after the test."""
    name = f"test-{secrets.token_hex(3)}"
    lab.kubectl("create", "namespace", name)
    lab.wait_for("service account", lambda: lab.kubectl("-n", name, "get", "serviceaccount", "default", check=False))
    yield name
    lab.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")
