"""Healthy copies of the sample's workload: their objects, their requests and their nodes' rules."""

import json
import random
import re
import uuid
from datetime import date, datetime, timedelta

WORKLOADS_PER_NAMESPACE = 50
PODS_PER_NODE = 30
FAULTY = re.compile(r"(f:)?(finalizers|lifecycle|requests|allocatedResources|strategy|annotations)")
UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def uid(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def address(network, n):
    return f"10.{network + n // 64000}.{n // 250 % 256}.{n % 250 + 2}"


def replaced(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


class Cluster:
    """`write` turns an object into text. Copies are made of the text, which is many times faster."""

    def __init__(self, sample, write, workloads, replicas):
        self.sample, self.write, self.replicas = sample, write, replicas
        self.workloads = range(workloads)
        self.nodes = range(max(workloads * replicas // PODS_PER_NODE, 1))
        self.chance = random.Random(1)
        self.pod = self.healthy(sample.model("Pod"))

    def objects(self):
        """The texts of each kind's objects."""
        found = {kind: self.copies(kind) for kind in ("Deployment", "ReplicaSet", "Service", "Ingress")}
        namespace = self.write(self.healthy(self.sample.model("Namespace", self.sample.namespace)))
        found["Namespace"] = (self.renamed(namespace, n) for n in self.workloads[::WORKLOADS_PER_NAMESPACE])
        found |= {kind: self.for_each_node(kind) for kind in ("Node", "Lease")}
        return found | {"Pod": self.pods(self.pod), "EndpointSlice": self.slices()}

    def healthy(self, found, key=""):
        """With none of the incident's settings, at its new size, and unchanged since yesterday."""
        if isinstance(found, dict):
            kept = (key for key in found if not FAULTY.fullmatch(key) and key != "unavailableReplicas")
            return {key: self.healthy(found[key], key) for key in kept}
        if isinstance(found, list):
            return [self.healthy(value) for value in found]
        if isinstance(found, str) and re.match(r"\d{4}-\d\d-\d\dT", found):
            return f"{date.fromisoformat(found[:10]) - timedelta(days=1)}{found[10:]}"
        return self.replicas if key.lower().endswith("replicas") and isinstance(found, int) and found else found

    def names(self, workload):
        return f"team{workload // WORKLOADS_PER_NAMESPACE}", f"app{workload}"

    def renamed(self, text, workload):
        namespace, name = self.names(workload)
        text = UID.sub(lambda old: uid(old[0], workload), text).replace(self.sample.workload, name)
        return re.sub(rf'(?<=[" ]){self.sample.namespace}(?=["\n])', namespace, text)

    def pods_of(self, workload):
        return range(workload * self.replicas, (workload + 1) * self.replicas)

    def copies(self, kind):
        model = self.healthy(self.sample.model(kind))
        text, ip = self.write(model), model["spec"].get("clusterIP", "no address")
        return (self.renamed(text, n).replace(ip, address(97, n)) for n in self.workloads)

    def for_each_node(self, kind):
        node, host = self.pod["spec"]["nodeName"], self.pod["status"]["hostIP"]
        text = self.write(self.sample.model(kind, node))
        return (replaced(self.renamed(text, n), {node: f"worker-{n}", host: address(64, n)}) for n in self.nodes)

    def pods(self, pod, network=128):
        meta, spec, status = pod["metadata"], pod["spec"], pod["status"]
        model = replaced(self.write(pod), {meta["uid"]: "@uid", meta["name"]: meta["generateName"] + "@n"})
        for workload in self.workloads:
            text = self.renamed(model, workload)
            for n in self.pods_of(workload):
                own = {
                    "@uid": uid(n, network),
                    "@n": str(n),
                    spec["nodeName"]: f"worker-{n % len(self.nodes)}",
                    status.get("podIP", "no address"): address(network, n),
                    status.get("hostIP", "no address"): address(64, n % len(self.nodes)),
                    spec["volumes"][0]["name"]: f"kube-api-access-{self.chance.getrandbits(20):05x}",
                    status["containerStatuses"][0]["containerID"]: f"containerd://{self.chance.getrandbits(256):064x}",
                }
                yield replaced(text, own)

    def slices(self):
        model = json.dumps(self.healthy(self.sample.model("EndpointSlice")))
        for workload in self.workloads:
            found = json.loads(self.renamed(model, workload))
            target = {"kind": "Pod", "namespace": found["metadata"]["namespace"]}
            prefix = self.renamed(self.pod["metadata"]["generateName"], workload)
            found["endpoints"] = [
                {
                    "addresses": [address(128, n)],
                    "conditions": {"ready": True, "serving": True, "terminating": False},
                    "nodeName": f"worker-{n % len(self.nodes)}",
                    "targetRef": target | {"name": f"{prefix}{n}", "uid": uid(n, 128)},
                }
                for n in self.pods_of(workload)
            ]
            yield self.write(found)

    def any_pod(self):
        n = self.chance.randrange(len(self.workloads) * self.replicas)
        return address(128, n), *self.names(n // self.replicas)

    def among(self, log, count, make):
        """The sample's log, with `count` lines spread through it."""
        lines = self.sample.files[log].splitlines(keepends=True)
        for index, line in enumerate(lines):
            stamp = line.split()[0]
            local = datetime.fromisoformat(stamp).strftime("%d/%b/%Y:%H:%M:%S %z")
            yield line + "".join(f"{stamp} {make(local)}\n" for _ in range(index, count, len(lines)))

    def requests(self, count, status=200):
        def request(local):
            (ip, namespace, name), took, size = self.any_pod(), self.chance.random() / 5, self.chance.randrange(9000)
            return (
                f'10.244.1.14 - - [{local}] "GET /api/orders/{size} HTTP/1.1" {status} {size} "-" "shop-client/1.4" '
                f"113 {took:.3f} [{namespace}-{name}-80] [] {ip}:8080 {size} {took:.3f} {status} "
                f"{self.chance.getrandbits(128):032x}"
            )

        return self.among(self.sample.access_log, count, request)

    def queries(self, count):
        def query(_):
            client, (_, namespace, name), port = self.any_pod()[0], self.any_pod(), self.chance.randrange(1024, 65000)
            question = f'"A IN {name}.{namespace}.svc.cluster.local. udp 63 false 512"'
            return f"[INFO] {client}:{port} - {port} {question} NOERROR qr,aa,rd 124 0.0005s"

        return self.among(self.sample.dns_log, count, query)

    def rules(self):
        """What kube-proxy would add to a node's nat table."""
        port = self.sample.model("Service")["spec"]["ports"][0]
        for workload in self.workloads:
            comment = '-m comment --comment "{}/{}:{}'.format(*self.names(workload), port["name"])
            chain, match = f"KUBE-SVC-{workload:016}", f"-d {address(97, workload)}/32 -p tcp"
            yield f'-A KUBE-SERVICES {match} {comment} cluster IP" -m tcp --dport {port["port"]} -j {chain}\n'
            for n in self.pods_of(workload):
                target = f"{address(128, n)}:8080"
                yield f'-A {chain} {comment} -> {target}" -j KUBE-SEP-{n:016}\n'
                yield f'-A KUBE-SEP-{n:016} -p tcp {comment}" -m tcp -j DNAT --to-destination {target}\n'
