"""Node access against stand-ins for ssh and a node's tools: the lab has no systemd, legacy iptables or IPVS."""

import pytest

from kpost_collector import nodes
from tests.collector.mock_api import node, pod

RULES = "-A KUBE-SERVICES -m set --match-set KUBE-CLUSTER-IP dst,dst -j ACCEPT"
TOOLS = {
    "ssh": 'shift 4; [ "$1" = node-1 ] || { echo "ssh: Connection timed out" >&2; exit 255; }; exec sh -c "$2"',
    "id": "echo 0",
    "sudo": "exit 1",
    "iptables-nft-save": "echo '# Warning: iptables-legacy tables present'",
    "iptables-legacy-save": f"printf '%s\\n' '{RULES}'",
    "nft": "echo 'Error: No such file or directory' >&2; exit 1",
    "ipvsadm": "echo 'TCP 10.96.0.1:443 rr'",
    "ipset": "echo 'Name: KUBE-CLUSTER-IP'",
    "crictl": "echo CONTAINER",
    "journalctl": 'echo "$*"; echo token=a1b2c3d4',
    "systemctl": "echo 'Active: inactive (dead)'; exit 3",
    "sysctl": 'echo "$1 = 7"',
    "dmesg": "echo 'Operation not permitted' >&2; exit 1",
}


@pytest.fixture(autouse=True)
def tools(api, tmp_path):
    for name, script in TOOLS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)


def test_ssh_takes_the_backend_in_use_and_the_state_of_dead_units(api, collect):
    api.objects["nodes"].append(node("node-2"))
    result = collect("-A", "--node-access", "ssh", "--since", "2020-01-02T03:00:00Z")
    files = {name.removeprefix("nodes/node-1/"): text for name, text in result.bundle.under("nodes").items()}
    assert files["iptables-save.txt"] == RULES + "\n"
    assert files["ipvsadm.txt"] == "TCP 10.96.0.1:443 rr\n"
    assert files["conntrack.txt"] == "net.netfilter.nf_conntrack_count = 7\n"
    assert files["containerd-journal.txt"].endswith("2020-01-02 03:00:00 UTC -u containerd\ntoken=[redacted]\n")
    assert result.bundle.commands(file="nodes/node-1/systemctl-status.txt", status="ok")
    failed = {(entry["node"], entry["error"]) for entry in result.bundle.commands(status="failed")}
    assert failed == {("node-1", "Operation not permitted"), ("node-2", "ssh: Connection timed out")}
    assert result.code == 0


def test_rules_too_large_to_keep_whole_are_not_kept_in_part(collect, monkeypatch):
    monkeypatch.setattr(nodes, "_MOST_RULE_BYTES", 50)
    bundle = collect("-A", "--node-access", "ssh").bundle
    assert "nodes/node-1/iptables-save.txt" not in bundle.files
    assert bundle.commands(resource="node", status="truncated", file=None)


def test_affected_nodes_come_before_the_cap(api, collect, monkeypatch):
    monkeypatch.setattr(nodes, "MOST_NODES", 2)
    api.objects["nodes"] += [node("node-2"), node("node-3"), node("node-4", "False")]
    api.objects["pods"].append(pod("dying", node="node-3", deleted=True))
    result = collect("-A")
    assert {entry["node"] for entry in result.bundle.commands(resource="node")} == {"node-3", "node-4", None}
    assert "2 nodes were left out" in result.err
