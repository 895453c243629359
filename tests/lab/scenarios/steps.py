"""Steps that many scenarios share."""

import os
import signal
from time import sleep

from tests.lab.cluster import RUN, apply, kubectl, on_node
from tests.lab.objects import Object, client, deployment, ingress, namespace, resource, rolled_out, service, visitors
from tests.lab.policy import enforce

ALL_AT_ONCE = {"rollingUpdate": {"maxUnavailable": "100%", "maxSurge": "25%"}}
GRACEFUL = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}


def publish(space: str, name: str, workload: Object, controller: str = "nginx", **service_spec: object) -> None:
    """Starts a workload behind a Service and an Ingress, and sends it visitors."""
    apply(namespace(space), workload, service(space, name, **service_spec), ingress(space, name, controller))
    kubectl("-n", space, "rollout", "status", f"{workload['kind']}/{workload['metadata']['name']}", "--timeout=200s")
    sleep(3)
    apply(visitors(name, controller="ingress-nginx" if controller == "nginx" else controller))
    rolled_out("loadgen", f"{name}-visitors")


def release(space: str, name: str, tag: str = "v2.3.1") -> None:
    kubectl("-n", space, "set", "image", f"deployment/{name}", f"{name}=registry.lab/app:{tag}")


def policy(space: str, name: str, selector: dict[str, str], **spec: object) -> None:
    body = {"podSelector": {"matchLabels": selector}, **spec}
    apply(resource("networking.k8s.io/v1", "NetworkPolicy", space, name, spec=body))
    enforce()


def web_with_client(name: str = "cli", **env: object) -> None:
    apply(deployment("default", "web"), service("default", "web"))
    rolled_out("default", "web")
    sleep(2)
    apply(client("default", name, "http://web/api/items", env=env))
    rolled_out("default", name)
    sleep(15)


def hold(node: str, program: str) -> None:
    """Ends one of a node's programs, and keeps it from being started again."""
    on_node(node, f"touch /run/hold-{program}; kill $(cat /run/{program}.pid)")


def freeze(program: str) -> None:
    """Suspends one of this cluster's control plane programs."""
    os.kill(int((RUN / f"{program}.pid").read_text()), signal.SIGSTOP)
