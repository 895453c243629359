"""Handles on running workloads, and the traffic between them."""

import json
from dataclasses import dataclass
from time import sleep
from typing import Any

from tests.lab.cluster import apply, kubectl, listed, wait_for
from tests.lab.objects import ON_FIRST_NODE, Object, deployment, ingress, install_traefik, namespace, service

RECREATE = {"type": "Recreate"}
SURGE_FIRST = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": "100%"}}


@dataclass(frozen=True)
class Workload:
    space: str
    name: str
    kind: str = "Deployment"
    service_port: int = 80

    @property
    def url(self) -> str:
        port = "" if self.service_port == 80 else f":{self.service_port}"
        return f"http://{self.name}.{self.space}{port}/api/v1/{self.name}"

    def kubectl(self, *arguments: object, check: bool = True) -> str:
        return kubectl("-n", self.space, *arguments, check=check)

    def pods(self) -> list[Object]:
        return [pod for pod in listed("pods", "-n", self.space) if pod["spec"]["containers"][0]["name"] == self.name]

    def ready(self) -> None:
        self.kubectl("rollout", "status", f"{self.kind}/{self.name}", "--timeout=150s")

    def settled(self) -> None:
        """Waits until the new pods are ready and the old ones gone."""
        self.ready()
        wait_for("end of old pods", lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.pods()))

    def change(self, *, env: Object | None = None, pod: Object | None = None, **container: Any) -> None:
        """Rolls out a strategic merge patch of the pod template."""
        if env:
            container["env"] = variables(env)
        spec = {"containers": [{"name": self.name, **container}]} | (pod or {})
        self.patch(self.kind, {"template": {"spec": spec}}, "strategic")

    def release(self, **changes: Any) -> None:
        self.change(image="registry.lab/app:v2.3.1", **changes)

    def patch(self, kind: str, spec: Object, patch_type: str = "merge") -> None:
        """Patches the object of this kind that shares the workload's name, as a Helm upgrade would."""
        body = json.dumps({"spec": spec})
        self.kubectl("patch", kind, self.name, f"--type={patch_type}", "--field-manager=helm", "-p", body)

    def restart(self) -> None:
        self.kubectl("rollout", "restart", f"{self.kind}/{self.name}")

    def scale(self, replicas: int) -> None:
        self.kubectl("scale", f"{self.kind}/{self.name}", f"--replicas={replicas}")

    def delete_pods(self, at_most: int | None = None) -> None:
        self.kubectl("delete", "pod", *[pod["metadata"]["name"] for pod in self.pods()[:at_most]], "--wait=false")

    def restarted(self, times: int) -> None:
        def restarts() -> list[int]:
            return [c["restartCount"] for pod in self.pods() for c in pod["status"].get("containerStatuses", [])]

        wait_for(f"restarts of {self.name}", lambda: max(restarts(), default=0) >= times)

    def saw_event(self, text: str) -> None:
        wait_for(f"event {text!r}", lambda: text in self.kubectl("get", "events"))

    def failures(self) -> int:
        return self.kubectl("logs", f"{self.kind}/{self.name}", check=False).count("ERROR ")

    def fails(self, times: int, then: float = 8) -> None:
        """Waits until this caller has logged so many failures, and lets the incident run on."""
        wait_for(f"{times} failures in {self.name}", lambda: self.failures() >= times, 100)
        sleep(then)


def variables(env: Object) -> list[Object]:
    return [{"name": k, **(v if isinstance(v, dict) else {"value": str(v)})} for k, v in env.items()]


def on(node: str) -> Object:
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


def preferably_on(node: str) -> Object:
    match = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    preferences = [{"weight": 100, "preference": match}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}}


def probe(path: str, port: int | str = "http", **timing: int) -> Object:
    return {"httpGet": {"path": path, "port": port}, "periodSeconds": 2, **timing}


def start(space: str, name: str, *, kind: str = "Deployment", spec: Object | None = None, **options: Any) -> Workload:
    """Creates a workload in a namespace of its own, without waiting. `options` are those of `deployment`."""
    workload = deployment(space, name, **options) | {"kind": kind}
    if kind != "Deployment":
        del workload["spec"]["strategy"]
    if kind == "DaemonSet":
        del workload["spec"]["replicas"]
    workload["spec"] |= ({"serviceName": name} if kind == "StatefulSet" else {}) | (spec or {})
    apply(namespace(space), workload)
    return Workload(space, name, kind)


def serve(
    space: str,
    name: str,
    *,
    port: int = 8080,
    service_port: int = 80,
    target: str | None = None,
    service_spec: Object | None = None,
    **options: Any,
) -> Workload:
    """Starts the app behind a Service. Unless told otherwise it has two replicas and shuts down cleanly."""
    options["env"] = {"PORT": port, "DRAIN_S": 1} | options.get("env", {})
    options["container"] = {"lifecycle": {"preStop": {"sleep": {"seconds": 4}}}} | options.get("container", {})
    workload = start(space, name, **{"replicas": 2} | options)
    ports = [{"name": "http", "port": service_port, "targetPort": target or port}]
    apply(service(space, name, ports=ports, **(service_spec or {})))
    return Workload(space, name, workload.kind, service_port)


def call(app: Workload, caller: str, url: str | None = None, *, pod: Object | None = None, **env: Any) -> Workload:
    """Once the app is ready, starts NAMESPACE/NAME calling it from inside the cluster. `env` is the client's."""
    app.ready()
    sleep(2)  # For kube-proxy's next sync.
    space, name = caller.split("/")
    return start(space, name, image="client:1", replicas=1, env={"URL": url or app.url, "RATE": 2} | env, pod=pod)


def visit(app: Workload, edge: str = "nginx", **env: Any) -> Workload:
    """Publishes the app through `nginx`, `traefik-json` or `traefik-common`, and returns its visitors."""
    controller, _, log_format = edge.partition("-")
    if log_format:
        install_traefik(log_format)
    app.ready()
    apply(ingress(app.space, app.name, controller, app.service_port))
    front = "traefik.traefik" if log_format else "ingress-nginx.ingress-nginx"
    url = f"http://{front}.svc.cluster.local./api/v1/{app.name}"
    env = {"HOST": f"{app.name}.example.com", "RATE": 4, "TIMEOUT_S": 20} | env
    return call(app, f"loadgen/{app.name}-visitors", url, pod=ON_FIRST_NODE, **env)


def stays_healthy(*callers: Workload, seconds: float = 12) -> None:
    """Lets traffic run, and gives up on the recording if any of it failed."""
    for caller in callers:
        caller.ready()
    sleep(seconds)
    if failing := [caller.name for caller in callers if caller.failures()]:
        raise RuntimeError(f"requests of {failing} failed with no fault staged")
