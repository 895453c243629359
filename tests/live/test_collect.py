"""The exported collector against the lab, as a bastion runs it."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import kpost
from kpost_collector.export import build_pyz
from kpost_collector.objects import _at_latest
from tests.collector.archive import Archive
from tests.lab import cluster
from tests.lab.objects import deployment, resource, rolled_out, service
from tests.render.documents import markdown

HOOK = {"lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", "sleep 3"]}}}}


@pytest.fixture
def collector(tmp_path):
    (tmp_path / "collector.pyz").write_bytes(build_pyz())
    return [sys.executable, "-I", "-S", tmp_path / "collector.pyz", "-o", tmp_path / "bundle.tgz"]


@pytest.fixture
def web(lab, namespace):
    """The name of the one pod behind the Service `web`."""
    lab.apply(deployment(namespace, "web", replicas=1, container=HOOK), service(namespace, "web"))
    rolled_out(namespace, "web")
    return lab.kubectl("-n", namespace, "get", "pods", "-o", "jsonpath={.items[0].metadata.name}")


def login(lab, namespace, folder):
    """A kubeconfig for a new service account, `reader`, with no rights yet."""
    lab.kubectl("-n", namespace, "create", "serviceaccount", "reader")
    config = json.loads(lab.kubectl("config", "view", "--raw", "-o", "json"))
    config["users"][0]["user"] = {"token": lab.kubectl("-n", namespace, "create", "token", "reader").strip()}
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"


@contextmanager
def watching(collector, *arguments):
    command = cluster.in_hub(*collector, *arguments)
    with subprocess.Popen(command, env=cluster.bastion_env(), stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Watching") for line in process.stderr)
            yield process
            process.communicate(timeout=120)
        finally:
            process.kill()


def test_the_shipped_role_is_enough_for_a_full_collection(lab, namespace, web, collector, tmp_path):
    role = (Path(__file__).parents[2] / "collectors/rbac.yaml").read_text()
    role = role.replace("name: kpost-collectors", f"name: 'system:serviceaccounts:{namespace}'")
    lab.kubectl("apply", "-f", "-", stdin=role)
    try:
        done = lab.run(*collector, "-A", "--watch", "2s", "--kubeconfig", login(lab, namespace, tmp_path))
    finally:
        lab.kubectl("delete", "-f", "-", stdin=role)
    bundle = Archive(collector[-1])
    assert (done.returncode, bundle.commands(status="denied")) == (0, []), done.stderr
    assert web in bundle.names("pods") and set(lab.nodes) == set(bundle.names("nodes"))
    assert all(item["metadata"]["managedFields"] for item in bundle.items("pods"))
    for node in lab.nodes:
        assert f"{namespace}/web" in "".join(bundle.under(f"nodes/{node}").values())


def test_one_namespace_comes_with_dns_the_ingress_and_nodes_over_ssh(lab, namespace, web, collector):
    done = lab.run(*collector, "-n", namespace, "--node-access", "ssh")
    bundle = Archive(collector[-1])
    assert done.returncode == 0, done.stderr
    assert {namespace, "kube-system", "ingress-nginx"} <= {
        item["metadata"]["namespace"] for item in bundle.items("pods")
    }
    assert any("forward ." in item["data"].get("Corefile", "") for item in bundle.items("configmaps"))
    assert any("coredns" in name for name in bundle.under("logs/kube-system"))
    assert f"{namespace}/web" in "".join(bundle.under("nodes/node-1").values())
    assert "net.netfilter.nf_conntrack_count = " in bundle.files["nodes/node-1/conntrack.txt"]


def test_a_viewer_of_one_namespace_gets_a_partial_bundle(lab, namespace, web, collector, tmp_path):
    config = login(lab, namespace, tmp_path)
    lab.kubectl(
        "-n", namespace, "create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={namespace}:reader"
    )
    done = lab.run(*collector, "-n", namespace, "--kubeconfig", config)
    bundle = Archive(collector[-1])
    assert (done.returncode, bundle.names("pods")) == (3, [web])
    assert bundle.commands(resource="nodes", status="denied") and bundle.commands(resource="logs", status="ok")
    assert "Denied in kube-system" in done.stderr and "nodes" in done.stderr
    assert not bundle.commands(status="failed")
    report = kpost.analyze(collector[-1])
    assert report.verdict == "undetermined"
    assert next(check.missing for check in report.checks if check.code == "node-unreachable") == ["nodes"]
    assert "denied" in markdown(report)


def test_a_refused_login_is_explained(lab, namespace, collector, tmp_path):
    config = login(lab, namespace, tmp_path)
    config.write_text(config.read_text().replace('"token": "', '"token": "stale'))
    done = lab.run(*collector, "-A", "--kubeconfig", config)
    assert (done.returncode, collector[-1].exists()) == (2, False)
    assert "Log in again" in done.stderr


def test_planted_secrets_are_nowhere_in_the_bundle(lab, namespace, collector, tmp_path):
    env = {"DB_PASSWORD": "planted-env-1", "SEED": "planted-env-2", "DB_URL": "postgres://app:planted-url-3@db:5432/x"}
    script = 'echo "saw $DB_PASSWORD $SEED $DB_URL $0"; echo "Authorization: Bearer $HIDDEN"; exec sleep 600'
    app = deployment(namespace, "app", replicas=1, env=env, container={"readinessProbe": None, **HOOK},
                     pod={"terminationGracePeriodSeconds": 1})  # fmt: skip
    template = app["spec"]["template"]
    container = template["spec"]["containers"][0]
    container |= {"command": ["/bin/sh", "-c", script], "args": ["planted-arg-4"]}
    container["env"].append({"name": "HIDDEN", "valueFrom": {"secretKeyRef": {"name": "creds", "key": "a"}}})
    template["metadata"]["annotations"] = {"example.com/note": "planted-note-5"}
    secret = resource("v1", "Secret", namespace, "creds", stringData={"a": "planted-secret-6"})
    config = resource("v1", "ConfigMap", "kube-system", namespace, data={"app.ini": "planted-config-7"})
    lab.apply(secret, config, app)
    try:
        rolled_out(namespace, "app")
        lab.wait_for("its log", lambda: "Bearer" in lab.kubectl("-n", namespace, "logs", "deployment/app"))
        (tmp_path / "notes.txt").write_text("I tried planted-env-1 by hand\n")
        done = lab.run(
            *collector, "-n", namespace, "--attach", tmp_path / "notes.txt", "--attach", cluster.RUN / "audit.log"
        )
    finally:
        lab.kubectl("-n", "kube-system", "delete", "configmap", namespace)
    bundle = Archive(collector[-1])
    assert done.returncode == 0, done.stderr
    assert [name for name, text in bundle.files.items() if "planted" in text] == []
    [log] = bundle.under(f"logs/{namespace}").values()
    assert "saw [redacted] [redacted] postgres://app:[redacted]@db:5432/x [redacted]" in log
    [pod] = [item for item in bundle.items("pods") if item["metadata"]["namespace"] == namespace]
    assert pod["spec"]["containers"][0]["lifecycle"] == HOOK["lifecycle"]
    assert collector[-1].stat().st_mode & 0o777 == 0o600


def test_a_watch_catches_a_deletion_and_the_last_lines_of_the_pod(lab, namespace, web, collector):
    with watching(collector, "-n", namespace, "--watch", "15s") as process:
        lab.kubectl("-n", namespace, "delete", "pod", web)
    bundle = Archive(collector[-1])
    assert process.returncode == 0
    assert [c["type"] for c in bundle.changes("pods") if c["object"]["metadata"]["name"] == web][-1] == "DELETED"
    endpoints = [e for change in bundle.changes("endpointslices") for e in change["object"].get("endpoints") or []]
    readiness = [e["conditions"]["ready"] for e in endpoints if e["targetRef"]["name"] == web]
    assert (readiness[0], readiness[-1]) == (True, False)
    assert "Killing" in [change["object"]["reason"] for change in bundle.changes("events")]
    assert "SIGTERM" in bundle.files[f"logs/{namespace}/{web}/web.log"]
    assert web not in bundle.names("pods")
    [row] = [row for row in kpost.analyze(collector[-1]).terminations if row.pod == web]
    assert (row.endpoint_removed.basis, row.prestop_seconds) == ("observed", 3)


def test_ctrl_c_during_a_watch_keeps_the_objects(lab, namespace, web, collector):
    with watching(collector, "-n", namespace, "--watch", "5m") as process:
        assert process.stderr.readline().startswith("Listed")
        process.send_signal(signal.SIGINT)
    bundle = Archive(collector[-1])
    assert (process.returncode, bundle.manifest["interrupted"]) == (130, True)
    assert "web" in bundle.names("services") and web in bundle.names("pods")


def test_the_api_server_takes_the_token_that_replaces_an_expired_one(lab):
    def page(token):
        return json.loads(lab.kubectl("get", "--raw", f"/api/v1/namespaces?limit=1&continue={token}"))

    token = page("")["metadata"]["continue"]
    assert _at_latest(token) not in ("", token)
    assert page(_at_latest(token))["items"] == page(token)["items"]
