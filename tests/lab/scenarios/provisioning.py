"""Pods that cannot be created, placed or started."""

from time import sleep

from tests.lab.cluster import apply, kubectl
from tests.lab.objects import Object, resource
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.steps import ALL_AT_ONCE
from tests.lab.scenarios.workloads import RECREATE, Workload, call, serve, start, stays_healthy, visit

NOT_THE_STRATEGY = ["rollout-drops-capacity"]


def mount(app: Workload, name: str, **source: Object) -> None:
    app.release(volumeMounts=[{"name": name, "mountPath": f"/srv/{name}"}], pod={"volumes": [{"name": name, **source}]})


@scenario(root=["image-pull-failed/registry-dns"], about=["blog/render"], never=NOT_THE_STRATEGY, innocent=["lab42/*"])
def registry_name_mistyped() -> None:
    decoys.unpullable("lab42", "prototype")
    app = serve("blog", "render", strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    app.change(image="regsitry.lab/app:v2.3.1")
    app.saw_event("ImagePullBackOff")
    visitors.fails(50)


@scenario(root=["image-pull-failed"], about=["kiosk/screens"], never=["crash-loop"], innocent=["kiosk/telemetry"])
def bad_tag_rolled_back() -> None:
    decoys.crash_looping("kiosk", "telemetry")
    app = serve("kiosk", "screens", replicas=3, strategy=ALL_AT_ONCE)
    visitors = visit(app)
    stays_healthy(visitors)
    app.change(image="registry.lab/app:v2.4.0")
    visitors.fails(60, then=4)
    app.kubectl("rollout", "undo", "deployment/screens")
    app.settled()
    sleep(10)


@scenario(root=["config-missing/secret"], about=["notify/sms"], never=NOT_THE_STRATEGY, innocent=["notify/push"])
def secret_not_created() -> None:
    app, neighbour = serve("notify", "sms", strategy=RECREATE), serve("notify", "push")
    caller = call(app, "accounts/signup", RATE=0.9)
    stays_healthy(caller)
    neighbour.release()
    app.release(env={"API_TOKEN": {"valueFrom": {"secretKeyRef": {"name": "sms-provider", "key": "token"}}}})
    caller.fails(15)


@scenario(
    root=["config-missing/config-map"], about=["flags/evaluator"], never=["volume-unavailable"], innocent=["ml/*"]
)
def config_map_not_created() -> None:
    decoys.unplaceable("ml", "tuner")
    app = serve("flags", "evaluator", kind="StatefulSet", replicas=1)
    visitors = visit(app, "traefik-common")
    stays_healthy(visitors)
    mount(app, "rules", configMap={"name": "evaluator-rules-7f2k9"})
    visitors.fails(70)


@scenario(root=["unschedulable/memory"], about=["bi/dashboards"], never=NOT_THE_STRATEGY, innocent=["bi/forecast"])
def request_in_wrong_unit() -> None:
    """512Gi for 512Mi. Another workload has been Pending all along."""
    decoys.unplaceable("bi", "forecast")
    app = serve("bi", "dashboards", strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release(resources={"requests": {"memory": "512Gi"}})
    visitors.fails(70)


@scenario(root=["unschedulable/taint"], about=["pos/receipts"], innocent=["pos/cleanup"], spoils_cluster=True)
def nodes_tainted() -> None:
    """The taint does no harm until the pod is deleted."""
    decoys.failed_job("pos", "cleanup")
    app = serve("pos", "receipts", replicas=1)
    caller = call(app, "pos/till", RATE=0.9)
    caller.ready()
    kubectl("taint", "nodes", "--all", "dedicated=spark:NoSchedule")
    stays_healthy(caller)
    app.delete_pods()
    caller.fails(15)


@scenario(
    root=["quota-exceeded/memory"],
    about=["team-b/compute", "team-b/profile"],
    never=["scaled-to-zero", *NOT_THE_STRATEGY],
    innocent=["team-a/*"],
)
def quota_refuses_release() -> None:
    decoys.crash_looping("team-a", "scraper")
    app = serve("team-b", "profile", container={"resources": {"requests": {"memory": "128Mi"}}}, strategy=RECREATE)
    apply(resource("v1", "ResourceQuota", "team-b", "compute", spec={"hard": {"requests.memory": "1Gi"}}))
    visitors = visit(app)
    stays_healthy(visitors)
    app.release(resources={"requests": {"memory": "1536Mi"}})
    app.saw_event("exceeded quota")
    visitors.fails(50)


@scenario(
    root=["admission-webhook-failing"],
    about=["/image-policy", "guard/verifier"],
    never=NOT_THE_STRATEGY,
    innocent=["survey/export"],
    spoils_cluster=True,
)
def webhook_unreachable() -> None:
    """A fail-closed webhook is registered for a Service that does not exist."""
    decoys.crash_looping("survey", "export")
    app = serve("survey", "forms", strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    webhook = {
        "name": "verify.images.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "failurePolicy": "Fail", "clientConfig": {"service": {"namespace": "guard", "name": "verifier"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }  # fmt: skip
    api = "admissionregistration.k8s.io/v1"
    apply(resource(api, "ValidatingWebhookConfiguration", None, "image-policy", webhooks=[webhook]))
    app.release()
    app.saw_event("failed calling webhook")
    visitors.fails(50)


def claim(space: str, name: str, storage_class: str) -> Object:
    size = {"requests": {"storage": "5Gi"}}
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class, "resources": size}
    return resource("v1", "PersistentVolumeClaim", space, name, spec=spec)


@scenario(
    root=["volume-unavailable/storage-class"],
    about=["files/uploads", "files/uploads-data"],
    never=["unschedulable", *NOT_THE_STRATEGY],
    innocent=["files/antivirus"],
)
def storage_class_unknown() -> None:
    decoys.unpullable("files", "antivirus")
    app = serve("files", "uploads", replicas=1, strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    apply(claim("files", "uploads-data", "fast-ssd"))
    mount(app, "data", persistentVolumeClaim={"claimName": "uploads-data"})
    visitors.fails(60)


@scenario(root=["volume-unavailable/mount"], about=["logs/shipper"], never=["config-missing"])
def host_path_missing() -> None:
    """No traffic: the incident is a DaemonSet whose update cannot start."""
    app = start("logs", "shipper", kind="DaemonSet")
    decoys.long_hook("logs", "viewer")
    app.ready()
    sleep(8)
    mount(app, "journal", hostPath={"path": "/var/log/journal-remote", "type": "Directory"})
    app.saw_event("hostPath type check failed")
    sleep(60)
