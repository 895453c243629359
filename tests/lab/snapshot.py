"""Saves the running lab as a folder of plain kubectl and node output, as a person would by hand."""

import json
from pathlib import Path

from tests.lab.cluster import NODES, kubectl, on_node

KINDS = """pods events services endpoints endpointslices deployments replicasets statefulsets daemonsets jobs nodes
namespaces ingresses networkpolicies poddisruptionbudgets resourcequotas persistentvolumeclaims
persistentvolumes storageclasses validatingwebhookconfigurations mutatingwebhookconfigurations apiservices"""


def snapshot(folder: Path, proxy_mode: str = "iptables", with_conntrack: bool = False) -> None:
    def save(name: str, text: str) -> None:
        if text and not text.startswith("unable to retrieve container logs"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    for kind in KINDS.split():
        save(f"{kind}.json", kubectl("get", kind, "-A", "-o", "json", "--show-managed-fields"))
    save("leases.json", kubectl("-n", "kube-node-lease", "get", "leases", "-o", "json"))
    save("coredns-configmap.json", kubectl("-n", "kube-system", "get", "configmap", "coredns", "-o", "json"))
    save("version.json", kubectl("version", "-o", "json"))
    nodes = json.loads((folder / "nodes.json").read_text())["items"]
    reachable = [n["metadata"]["name"] for n in nodes if "unreachable" not in str(n["spec"].get("taints"))]
    for node in set(reachable) & set(NODES):
        if proxy_mode == "iptables":
            save(f"nodes/{node}/iptables-save.txt", on_node(node, "iptables-save -c"))
        else:
            save(f"nodes/{node}/nft-list-table.txt", on_node(node, "nft list table ip kube-proxy"))
        if with_conntrack:
            save(f"nodes/{node}/conntrack.txt", on_node(node, "conntrack -L 2>&1"))
    for pod in json.loads((folder / "pods.json").read_text())["items"]:
        space, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        for status in pod["status"].get("containerStatuses", []) if pod["spec"].get("nodeName") in reachable else []:
            logs = ["-n", space, "logs", name, "-c", status["name"], "--timestamps", "--request-timeout=5s"]
            save(f"logs/{space}/{name}/{status['name']}.log", kubectl(*logs, check=False))
            if status["restartCount"]:
                save(f"logs/{space}/{name}/{status['name']}.previous.log", kubectl(*logs, "--previous", check=False))
