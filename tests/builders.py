"""Small clusters for tests: a few objects and log lines, written as files and read as any bundle is."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import kpost

NOW = datetime(2026, 7, 21, 8, 0, tzinfo=UTC)
HASH = "6fc8d6c9b6"


def at(seconds):
    """A timestamp, in seconds from the moment of capture: at(-60) is a minute before."""
    return (NOW + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def merged(base, changes):
    """A deep merge in which None removes a key, and lists are replaced."""
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return {key: value for key, value in result.items() if value is not None}


def condition(type, status, since, **more):
    return {"type": type, "status": status, "lastTransitionTime": at(since), **more}


class Scene:
    """A cluster of two healthy nodes. Each method adds to it, and returns what it added for a test to alter."""

    def __init__(self, folder):
        self.folder, self.items, self.files, self.addresses = folder, [], {}, 1
        self.serial = itertools.count()
        self.nodes = [self.node("node-a"), self.node("node-b")]

    def add(self, kind, name, namespace="shop", api="v1", **body):
        metadata = {"name": name, "namespace": namespace, "uid": f"uid-{next(self.serial)}"}
        base = {"apiVersion": api, "kind": kind, "metadata": merged(metadata, {"creationTimestamp": at(-7200)})}
        self.items.append(merged(base, body))
        return self.items[-1]

    def node(self, name):
        status = {
            "conditions": [condition("Ready", "True", -7200)],
            "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
        }
        labels = {"kubernetes.io/hostname": name}
        return self.add("Node", name, None, metadata={"labels": labels}, spec={}, status=status)

    def deployment(self, name="web", namespace="shop", replicas=2, container=(), spec=(), pods=None, **more):
        """A Deployment, its ReplicaSet and its Ready pods (`pods` of them, if not `replicas`). Returns the pods."""
        main = {"name": name, "image": f"example.org/{name}:1", "ports": [{"name": "http", "containerPort": 8080}]}
        pod_spec = {"containers": [merged(main, dict(container))], "terminationGracePeriodSeconds": 30, **dict(spec)}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
        body = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
        self.add("Deployment", name, namespace, "apps/v1", spec=body | more)
        metadata = {
            "ownerReferences": [{"kind": "Deployment", "name": name, "controller": True}],
            "annotations": {"deployment.kubernetes.io/revision": "2"},
        }
        self.add("ReplicaSet", f"{name}-{HASH}", namespace, "apps/v1", metadata=metadata, spec=body)
        return [self.pod(name, namespace, pod_spec) for _ in range(replicas if pods is None else pods)]

    def pod(self, app, namespace, spec, revision=HASH):
        self.addresses += 1
        name = f"{app}-{revision}-" + f"{self.addresses:05d}".translate(str.maketrans("0123456789", "bcdfghjklm"))
        owner = {"kind": "ReplicaSet", "name": f"{app}-{revision}", "controller": True}
        running = {"running": {"startedAt": at(-7190)}}
        status = {
            "phase": "Running",
            "podIP": f"10.0.0.{self.addresses}",
            "conditions": [condition("Ready", "True", -7180), condition("PodScheduled", "True", -7200)],
            "containerStatuses": [
                {"name": c["name"], "ready": True, "restartCount": 0, "state": running} for c in spec["containers"]
            ],
        }
        node = self.nodes[self.addresses % 2]["metadata"]["name"]
        return self.add(
            "Pod", name, namespace, metadata={"labels": {"app": app}, "ownerReferences": [owner]},
            spec=json.loads(json.dumps(spec)) | {"nodeName": node}, status=status,
        )  # fmt: skip

    def service(self, name="web", namespace="shop", pods=(), target=8080, **spec):
        """A Service and its slice, which lists `pods` as they are now."""
        self.addresses += 1
        ports = [{"name": "http", "port": 80, "targetPort": target, "protocol": "TCP"}]
        body = {"selector": {"app": name}, "clusterIP": f"10.96.0.{self.addresses}", "ports": ports} | spec
        endpoints = [
            {
                "addresses": [pod["status"]["podIP"]],
                "conditions": {"ready": pod["status"]["conditions"][0]["status"] == "True"},
                "nodeName": pod["spec"]["nodeName"],
                "targetRef": {"kind": "Pod", "namespace": namespace, "name": pod["metadata"]["name"]},
            }
            for pod in pods
        ]
        self.add(
            "EndpointSlice", f"{name}-x7k2p", namespace, "discovery.k8s.io/v1", addressType="IPv4",
            metadata={"labels": {"kubernetes.io/service-name": name}}, endpoints=endpoints,
            ports=[{"name": "http", "port": target if isinstance(target, int) else 8080, "protocol": "TCP"}],
        )  # fmt: skip
        return self.add("Service", name, namespace, spec=body)

    def event(self, about, reason, message, first, last=None, count=1, **reference):
        """`about` is an object, or the name of a pod that is gone."""
        if isinstance(about, str):
            about = {"kind": "Pod", "metadata": {"name": about, "namespace": "shop"}}
        involved = {"kind": about["kind"]} | {key: about["metadata"].get(key) for key in ("namespace", "name", "uid")}
        return self.add(
            "Event", f"{involved['name']}.{next(self.serial)}", involved["namespace"] or "default", type="Warning",
            involvedObject=merged(involved, reference), reason=reason, message=message, count=count,
            firstTimestamp=at(first), lastTimestamp=at(first if last is None else last),
        )  # fmt: skip

    def log(self, pod, lines, container=None, previous=False):
        """`lines` are (seconds, text) pairs."""
        name = (container or pod["spec"]["containers"][0]["name"]) + (".previous" if previous else "")
        path = f"logs/{pod['metadata']['namespace']}/{pod['metadata']['name']}/{name}.log"
        self.files[path] = self.files.get(path, "") + "".join(f"{at(second)} {text}\n" for second, text in lines)

    def requests(self, seconds, status=200, to=None, upstream="shop-web-80", took=0.002, answered=False):
        """Ingress log lines, one in each of `seconds`. `to` is the pod or the address that each was sent to."""
        address = to["status"]["podIP"] if isinstance(to, dict) else to
        length = 21 if status < 500 or answered else 0
        tail = f"{address}:8080 {length} {took:.3f} {status}" if address else "- - - -"
        path = "logs/edge/ingress-0/controller.log"
        for second in seconds:
            local = (NOW + timedelta(seconds=second)).strftime("%d/%b/%Y:%H:%M:%S +0000")
            self.files[path] = self.files.get(path, "") + (
                f'{at(second)} 192.0.2.1 - - [{local}] "GET /cart HTTP/1.1" {status} 21 "-" "curl/8" 90 {took:.3f} '
                f"[{upstream}] [] {tail} {len(self.files.get(path, '')):032x}\n"
            )

    def write(self):
        files = self.files | {"objects.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": self.items})}
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        return self.folder

    def analyze(self, **options):
        return kpost.analyze([self.write()], at=NOW, **options)


def set_unready(pod, since, state=None, last=None, restarts=0, phase="Running"):
    """Marks a pod not Ready; `state` and `last` become its first container's state and lastState."""
    pod["status"] |= {"phase": phase}
    pod["status"]["conditions"][0] = condition("Ready", "False", since)
    changes = {"ready": False, "restartCount": restarts, "lastState": last} | ({"state": state} if state else {})
    pod["status"]["containerStatuses"][0] |= {key: value for key, value in changes.items() if value is not None}


def codes(findings):
    return [f"{f.code}/{f.detail}" if f.detail else f.code for f in findings]


def found(report):
    """Every code in a report, whatever its rank."""
    return {check.code for check in report.checks if check.status == "found"}
