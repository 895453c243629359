"""Stages scenarios one after another, and packs each one's dumps beside its truth."""

import json
import tarfile
import tempfile
import time
from pathlib import Path

from tests.lab.cluster import HERE, HOME, RUN, Cluster, kubectl, listed, on_node, wait_for
from tests.lab.figures import edge_errors, endpoint_removals
from tests.lab.objects import install_addons
from tests.lab.policy import enforce
from tests.lab.scenarios.catalogue import Scenario
from tests.lab.snapshot import snapshot

ADDON_SPACES = {"kube-system", "ingress-nginx"}
LASTING_SPACES = {"default", "loadgen", "kube-public", "kube-node-lease", *ADDON_SPACES}
LOCAL_PATHS = {RUN: "/etc/kubernetes", HOME: "/opt", HERE: "/opt/lab"}


def record_all(scenarios: list[Scenario], folder: Path) -> bool:
    """Shares a cluster between scenarios for as long as they leave it intact. False if any failed."""
    waiting, complete = list(scenarios), True
    while waiting:
        try:
            current = waiting.pop(0)
            with Cluster(current.proxy_mode):
                install_addons()
                record(current, folder)
                while waiting and waiting[0].proxy_mode == current.proxy_mode and not current.spoils_cluster:
                    current = waiting.pop(0)
                    clear_cluster()
                    record(current, folder)
        except (RuntimeError, TimeoutError) as error:
            complete = False
            print(f"{current.name}: FAILED: {error}", flush=True)
    return complete


def record(scenario: Scenario, folder: Path) -> None:
    started, audit_start = time.monotonic(), (RUN / "audit.log").stat().st_size
    scenario.stage()
    audit_log = (RUN / "audit.log").read_bytes()[audit_start:].decode().rpartition("\n")[0] + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".recording-", dir=folder) as scratch:
        dump = Path(scratch, scenario.name)
        snapshot(dump, scenario.proxy_mode, scenario.conntrack)
        if scenario.audit_log:
            (dump / "audit.log").write_text(audit_log)
        removals = endpoint_removals(audit_log, scenario.audit_log)
        truth = scenario.truth | {"edge_errors": edge_errors(dump), "endpoint_removed": removals}
        dump.with_suffix(".json").write_text(json.dumps(truth, indent=1) + "\n")
        pack(dump)
        for suffix in (".json", ".tgz"):
            dump.with_suffix(suffix).replace(folder / f"{scenario.name}{suffix}")
    print(f"{scenario.name}: recorded in {time.monotonic() - started:.0f} s", flush=True)


def pack(dump: Path) -> None:
    for file in filter(Path.is_file, dump.rglob("*")):
        text = file.read_text()
        for local, neutral in LOCAL_PATHS.items():
            text = text.replace(str(local), neutral)
        file.write_text(text)
    with tarfile.open(dump.with_suffix(".tgz"), "w:gz") as archive:
        archive.add(dump, dump.name)


def clear_cluster() -> None:
    """Removes the last scenario's objects, events, packet drops and lines in the add-ons' logs."""

    def added_spaces() -> list[str]:
        return [name for space in listed("namespaces") if (name := space["metadata"]["name"]) not in LASTING_SPACES]

    def remove_pods() -> bool:
        pods = [pod["metadata"] for pod in listed("pods") if pod["metadata"]["namespace"] not in ADDON_SPACES]
        for pod in pods:
            if pod.get("finalizers"):
                no_finalizers = '{"metadata": {"finalizers": null}}'
                kubectl("-n", pod["namespace"], "patch", "pod", pod["name"], "-p", no_finalizers, check=False)
        for space in {pod["namespace"] for pod in pods if pod.get("deletionGracePeriodSeconds", 30) > 1}:
            kubectl("delete", "--raw", f"/api/v1/namespaces/{space}/pods?gracePeriodSeconds=1", check=False)
        return not pods

    if spaces := added_spaces():
        kubectl("delete", "namespaces", *spaces, "--wait=false")
    kubectl("-n", "loadgen", "delete", "deployments", "--all")
    kubectl("-n", "default", "delete", "deployments,services,networkpolicies", "-l", "component!=apiserver")
    wait_for("end of the last scenario", lambda: remove_pods() and not added_spaces())
    enforce()
    for space in LASTING_SPACES:
        kubectl("delete", "--raw", f"/api/v1/namespaces/{space}/events")
    on_node("node-1", "truncate -c -s 0 /var/log/pods/*/*/*.log")
