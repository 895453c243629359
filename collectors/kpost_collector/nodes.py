"""Reads nodes' forwarding rules through kube-proxy's pods, and with ssh their journals and runtime too.

Every command here only reads, and none is built from the cluster's text.
"""

from __future__ import annotations

import re
import shlex
from typing import Callable, List, Tuple

from .capture import Capture
from .inventory import Inventory
from .process import NO_ANSWER, Call, not_run
from .tail import Tail

MOST_NODES = 20
_MOST_RULE_BYTES, _MOST_TEXT_BYTES = 24 << 20, 8 << 20
_NODE_NAME = re.compile(r"[a-zA-Z0-9][\w.:-]*")
_NOT_THERE = r"not found|No such file|no such file|does not exist|not supported|cannot stat|Can't initialize ipvs"
_RUNTIME_UNITS = {"cri-o": "crio", "docker": "docker"}
SSH = ["ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"]

Wrap = Callable[[List[str]], List[str]]
Reading = Tuple[Call, Tail]


def rule_commands(ipv6: bool) -> dict[str, list[list[str]]]:
    """By file. The two iptables backends hold separate rules, and kube-proxy's image has no shell to choose one."""
    commands = {
        f"{tool}-save.txt": [[f"{tool}-nft-save", "-c"], [f"{tool}-legacy-save", "-c"]]
        for tool in ["iptables", "ip6tables"][: 1 + ipv6]
    }
    commands["nft.txt"] = [["nft", "list", "table", "ip", "kube-proxy"]]
    if ipv6:
        commands["nft6.txt"] = [["nft", "list", "table", "ip6", "kube-proxy"]]
    return commands


IPVS_COMMANDS = {"ipvsadm.txt": ["ipvsadm", "-Ln"], "ipset.txt": ["ipset", "list"]}


def host_commands(runtime: str, since: str | None) -> dict[str, list[str]]:
    unit = _RUNTIME_UNITS.get(runtime, "containerd")
    journal = ["journalctl", "--no-pager", "--utc", "-o", "short-iso", "-n", "20000"]
    # With --since, some versions' -n keeps the oldest lines; the byte cap keeps the newest.
    journal = [*journal[:-2], "--since", since.replace("T", " ").replace("Z", " UTC")] if since else journal
    return {
        "crictl-ps.txt": ["crictl", "ps", "-a"],
        "kubelet-journal.txt": [*journal, "-u", "kubelet", "-u", "k3s", "-u", "k3s-agent", "-u", "rke2-agent"],
        f"{unit}-journal.txt": [*journal, "-u", unit],
        "systemctl-status.txt": ["systemctl", "status", "--no-pager", "--lines=0", "kubelet", unit],
        "conntrack.txt": ["sysctl", "net.netfilter.nf_conntrack_count", "net.netfilter.nf_conntrack_max"],
        "dmesg.txt": ["dmesg", "--time-format", "iso"],
    }


def _likelihood(reading: Reading) -> tuple[bool, int, bool]:
    """Orders the iptables backends by how likely each is the one in use."""
    call, tail = reading
    return tail.cut, tail.count(b"KUBE-"), not call.error


class Nodes:
    def __init__(self, capture: Capture, inventory: Inventory) -> None:
        self.capture, self.inventory = capture, inventory
        self._exec_denied = False

    def read(self) -> None:
        names = [name for name in self.inventory.nodes_by_priority() if _NODE_NAME.fullmatch(name)]
        self.capture.each(self._read_node, [(name,) for name in names[:MOST_NODES]], 2)
        if len(names) > MOST_NODES:
            self._skip(None, f"{len(names) - MOST_NODES} nodes were left out: at most {MOST_NODES} are read")

    def _read_node(self, node: str) -> None:
        if self.capture.stopped:
            return
        ssh = self._ssh(node) if self.capture.options.node_access == "ssh" else None
        if not (ssh and self._read_rules(node, ssh)):
            self._read_through_pod(node)
        if ssh:
            known = self.inventory.nodes.get(node)
            for name, command in host_commands(known.runtime if known else "", self.capture.options.since).items():
                call, tail = self._run(ssh(command), _MOST_TEXT_BYTES)
                if command[0] == "systemctl" and call.code and tail.size:
                    call.error = None  # its exit status tells of the units, and a dead one is what we came for
                self._save(node, name, (call, tail))

    def _read_through_pod(self, node: str) -> None:
        pod = self.inventory.kube_proxies.get(node)
        if pod is None:
            self._skip(node, "no running kube-proxy pod was seen on this node; --node-access ssh needs none")
        elif self.inventory.is_unreachable(node):
            self._skip(node, "the node does not answer")
        elif not self._exec_denied:
            # The name is one word after `pod/`, so it cannot pass for a flag.
            start = self.capture.kubectl.argv("exec", f"--namespace={pod.namespace}", f"pod/{pod.name}", "--")
            self._read_rules(node, lambda command: start + command)

    def _ssh(self, node: str) -> Wrap | None:
        known = self.inventory.nodes.get(node)
        probe = "id -u; sudo -n true 2>/dev/null && echo sudo; true"
        host, (call, tail) = node, self._run([*SSH, node, probe], 4096)
        if call.said("Could not resolve") and known and known.address and _NODE_NAME.fullmatch(known.address):
            host, (call, tail) = known.address, self._run([*SSH, known.address, probe], 4096)
        if call.error:
            self.capture.record(call, "node", node=node)
            return None
        words = b"".join(tail.blocks).split()
        sudo = "sudo -n " if b"sudo" in words and b"0" not in words else ""
        return lambda command: [*SSH, host, f"PATH=$PATH:/usr/sbin:/sbin {sudo}{shlex.join(command)}"]

    def _read_rules(self, node: str, wrap: Wrap) -> bool:
        """Returns whether any rules were saved."""
        saved = is_ipvs = False
        for name, commands in rule_commands(self.inventory.has_ipv6).items():
            readings = []
            for command in commands:
                readings.append(self._run(wrap(command), _MOST_RULE_BYTES))
                call = readings[-1][0]
                if call.status == "denied" or call.said(f"{NO_ANSWER}|error dialing"):
                    self._exec_denied |= call.status == "denied"
                    self.capture.record(call, "node", node=node)
                    return saved
            if "tables" in name and all(call.error for call, _ in readings):
                readings.insert(0, self._run(wrap([name[: -len(".txt")], "-c"]), _MOST_RULE_BYTES))
            call, tail = max(readings, key=_likelihood)
            is_ipvs |= tail.count(b"KUBE-CLUSTER-IP") > 0
            saved |= self._save_rules(node, name, (call, tail))
        for name, command in IPVS_COMMANDS.items() if is_ipvs else ():
            self._save_rules(node, name, self._run(wrap(command), _MOST_RULE_BYTES))
        return saved

    def _save_rules(self, node: str, name: str, reading: Reading) -> bool:
        call, tail = reading
        # Half of the rules would read as rules that are missing.
        if tail.cut or call.error:
            call.error = call.error or f"left out: larger than {_MOST_RULE_BYTES >> 20} MiB"
            tail.clear()
        self._save(node, name, reading)
        return bool(tail.size)

    def _run(self, argv: list[str], most_bytes: int) -> Reading:
        tail, kubectl = Tail(most_bytes), self.capture.kubectl
        return kubectl.runner.run(argv, tail.add, min(kubectl.timeout, 30)), tail

    def _save(self, node: str, name: str, reading: Reading) -> None:
        call, tail = reading
        file = f"nodes/{node}/{name}" if tail.size else None
        status = call.status
        if file:
            self.capture.save_text(file, tail.blocks)
        if tail.cut or (file and call.error):
            status = "truncated"
        elif call.said(_NOT_THERE):
            status = "skipped"
        self.capture.record(call, "node", node=node, file=file, status=status)

    def _skip(self, node: str | None, reason: str) -> None:
        self.capture.record(not_run([], reason), "node", node=node, status="skipped")
