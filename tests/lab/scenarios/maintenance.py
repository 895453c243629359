"""Drains and deletions that hurt or never end."""

from time import sleep

from tests.lab.cluster import apply, kubectl
from tests.lab.objects import Object, namespace, resource
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.provisioning import claim
from tests.lab.scenarios.workloads import preferably_on, serve, stays_healthy, visit


def drain(node: str, seconds: int) -> None:
    kubectl("drain", node, "--ignore-daemonsets", f"--timeout={seconds}s", check=False)


def held_by(finalizer: str, held: Object) -> Object:
    return held | {"metadata": held["metadata"] | {"finalizers": [finalizer]}}


@scenario(
    root=["eviction-drops-capacity"],
    about=["meet/signalling"],
    never=["rollout-drops-capacity", "node-not-ready", "readiness-probe-failing"],
    innocent=["meet/recorder"],
    spoils_cluster=True,
)
def drain_takes_every_replica() -> None:
    """Both replicas share a node, and no budget protects them."""
    decoys.unplaceable("meet", "recorder")
    app = serve("meet", "signalling", env={"WARMUP_S": 12}, pod=preferably_on("node-2"))
    visitors = visit(app)
    stays_healthy(visitors)
    drain("node-2", 60)
    app.settled()
    visitors.fails(30)


@scenario(root=["pdb-blocks-eviction"], about=["queue/broker-pdb", "queue/broker"], audit_log=True, spoils_cluster=True)
def budget_allows_nothing() -> None:
    """No request fails: the incident is a drain that cannot finish."""
    app = serve("queue", "broker", kind="StatefulSet", pod=preferably_on("node-2"))
    serve("queue", "console", replicas=1, pod=preferably_on("node-2")).ready()
    spec = {"minAvailable": 2, "selector": {"matchLabels": {"app": "broker"}}}
    apply(resource("policy/v1", "PodDisruptionBudget", "queue", "broker-pdb", spec=spec))
    visitors = visit(app, RATE=2)
    stays_healthy(visitors, seconds=5)
    drain("node-2", 60)
    stays_healthy(visitors, seconds=0)


@scenario(root=["finalizer-stuck/api-service"], about=["*/pr-4182", "/v1beta1.metrics.k8s.io"], spoils_cluster=True)
def namespace_waits_for_api() -> None:
    """An aggregated API has no server, so the namespace controller cannot list what to delete."""
    serve("pr-4182", "preview", replicas=1).ready()
    spec = {
        "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "kube-system", "name": "metrics-server"},
    }  # fmt: skip
    apply(resource("apiregistration.k8s.io/v1", "APIService", None, "v1beta1.metrics.k8s.io", spec=spec))
    sleep(5)
    kubectl("delete", "namespace", "pr-4182", "--wait=false")
    sleep(75)


@scenario(root=["finalizer-stuck"], about=["archive/scans-2024"], never=["volume-unavailable"], spoils_cluster=True)
def claim_held_by_finalizer() -> None:
    """A bound claim is deleted, and the backup tool that marked it is no longer installed."""
    spec = {
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "5Gi"}, "storageClassName": "local",
        "hostPath": {"path": "/var/lib/scans"},
    }  # fmt: skip
    scans = held_by("backup.example.com/snapshot-protection", claim("archive", "scans-2024", "local"))
    apply(namespace("archive"), resource("v1", "PersistentVolume", None, "local-pv-1", spec=spec), scans)
    visitors = visit(serve("archive", "browser"), RATE=1)
    stays_healthy(visitors, seconds=3)
    kubectl("-n", "archive", "delete", "pvc", "scans-2024", "--wait=false")
    stays_healthy(visitors, seconds=70)
