"""Things that are wrong, or look it, and have no part in the incident."""

from tests.lab.cluster import apply, kubectl, wait_for
from tests.lab.objects import Object, deployment, namespace, resource, service
from tests.lab.scenarios.workloads import Workload, serve, start


def crash_looping(space: str, name: str) -> None:
    start(space, name, replicas=1, env={"REQUIRED_ENV": "WAREHOUSE_DSN"})


def unpullable(space: str, name: str) -> None:
    start(space, name, replicas=1, image=f"{name}:0.9.4")


def unplaceable(space: str, name: str) -> None:
    start(space, name, replicas=1, pod={"nodeSelector": {"accelerator": "a100"}})


def never_ready(space: str, name: str) -> None:
    serve(space, name, replicas=1, env={"WARMUP_S": 3600})


def long_hook(space: str, name: str) -> None:
    """A hook longer than its grace, on pods that nobody deletes."""
    hook = {"preStop": {"exec": {"command": ["sh", "-c", "sleep 90"]}}}
    serve(space, name, replicas=1, container={"lifecycle": hook})


def abandoned_service(space: str, name: str) -> None:
    apply(namespace(space), service(space, name))


def job(space: str, name: str, script: str) -> None:
    pod = {"restartPolicy": "Never"}
    built = deployment(space, name, image="client:1", container={"command": ["sh", "-c", script]}, pod=pod)
    spec = {"backoffLimit": 1, "template": built["spec"]["template"]}
    apply(namespace(space), resource("batch/v1", "Job", space, name, spec=spec))


def failed_job(space: str, name: str) -> None:
    job(space, name, "echo 'ERROR upload to archive-eu failed: connection refused'; exit 3")


def stuck_pod(space: str, name: str) -> None:
    """A bare pod, deleted at once, whose finalizer nobody removes."""
    template = deployment(space, name, finalizers=["audit.example.com/archive"])["spec"]["template"]
    pod = resource("v1", "Pod", space, name, spec=template["spec"])
    pod["metadata"] |= template["metadata"]
    apply(namespace(space))
    wait_for("service account", lambda: kubectl("-n", space, "get", "serviceaccount", "default", check=False))
    apply(pod)
    kubectl("-n", space, "wait", "--for=condition=Ready", f"pod/{name}", "--timeout=100s")
    kubectl("-n", space, "delete", "pod", name, "--wait=false")


def harmless_policy(app: Workload, name: str) -> None:
    """Isolates the app, and lets every namespace back in."""
    spec: Object = {
        "podSelector": {"matchLabels": {"app": app.name}},
        "ingress": [{"from": [{"namespaceSelector": {}}]}],
    }
    apply(resource("networking.k8s.io/v1", "NetworkPolicy", app.space, name, spec=spec))
