"""Pods that cannot be created, placed or started."""

from tests.lab.cluster import apply
from tests.lab.objects import Object, resource
from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.workloads import RECREATE, Workload, call, serve, stays_healthy, visit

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


@scenario(root=["config-missing/secret"], about=["notify/sms"], never=NOT_THE_STRATEGY, innocent=["notify/push"])
def secret_not_created() -> None:
    app, neighbour = serve("notify", "sms", strategy=RECREATE), serve("notify", "push")
    caller = call(app, "accounts/signup", RATE=0.9)
    stays_healthy(caller)
    neighbour.release()
    app.release(env={"API_TOKEN": {"valueFrom": {"secretKeyRef": {"name": "sms-provider", "key": "token"}}}})
    caller.fails(15)


@scenario(root=["unschedulable/memory"], about=["bi/dashboards"], never=NOT_THE_STRATEGY, innocent=["bi/forecast"])
def request_in_wrong_unit() -> None:
    """512Gi for 512Mi. Another workload has been Pending all along."""
    decoys.unplaceable("bi", "forecast")
    app = serve("bi", "dashboards", strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release(resources={"requests": {"memory": "512Gi"}})
    visitors.fails(70)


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
