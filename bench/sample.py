"""The recorded incident that the benchmark hides in larger clusters."""

import json
import re
import tarfile
from collections import defaultdict


class Sample:
    def __init__(self, path):
        self.objects = defaultdict(list)  # By kind.
        self.files = {}  # All but objects.
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile():
                    self._add(member.name.removeprefix(f"{path.stem}/"), archive.extractfile(member).read().decode())
        self.stuck = next(pod for pod in self.objects["Pod"] if "deletionTimestamp" in pod["metadata"])
        self.namespace = self.stuck["metadata"]["namespace"]
        self.workload = self.stuck["metadata"]["ownerReferences"][0]["name"].rpartition("-")[0]
        self.access_log = self.log(r"ingress-nginx/")
        self.dns_log = self.log(r"/coredns\.log")

    def _add(self, name, text):
        document = json.loads(text) if name.endswith(".json") else {}
        if name == "manifest.json":  # The pages that it names are written anew.
            text = json.dumps(document | {"commands": [command | {"file": None} for command in document["commands"]]})
        if "items" not in document:
            self.files[name] = text
        for item in document.get("items", []):
            kind = item.get("kind") or document["kind"].removesuffix("List")
            self.objects[kind].append({"apiVersion": document["apiVersion"], "kind": kind, **item})

    def log(self, pattern):
        logs = (name for name in self.files if name.startswith("logs/") and re.search(pattern, name))
        return max(logs, key=lambda name: len(self.files[name]))

    def model(self, kind, name=None):
        """An object of the incident's workload that is in service, to be copied."""
        for found in self.objects[kind]:
            meta, status = found["metadata"], found.get("status", {})
            ours = meta.get("namespace") == self.namespace and meta["name"].startswith(self.workload)
            serves = status.get("phase", "Running") == "Running" and found.get("spec", {}).get("replicas") != 0
            if meta["name"] == name if name else ours and serves and "deletionTimestamp" not in meta:
                return found
        raise LookupError(f"the sample has no {kind} to copy")
