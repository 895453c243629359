"""Deleted pods and rollouts for `Scene`."""

from tests.builders import HASH, at, condition

OLD_HASH = "5b97797f68"


def hook(script):
    return {"lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", script]}}}}


def deployment_named(scene, name="web"):
    return next(item for item in scene.items if (item["kind"], item["metadata"]["name"]) == ("Deployment", name))


def delete(scene, pod, when, stopped=None, finalizers=(), exit_code=0):
    """Marks a pod deleted at `when`. Once it has `stopped`, the kubelet rewrites its deadline, as from 1.33."""
    grace = pod["spec"]["terminationGracePeriodSeconds"]
    name = pod["spec"]["containers"][0]["name"]
    pod["metadata"] |= {"deletionTimestamp": at(when + grace), "deletionGracePeriodSeconds": grace}
    pod["metadata"] |= {"finalizers": list(finalizers)} if finalizers else {}
    scene.event(pod, "Killing", f"Stopping container {name}", when)
    if stopped is not None:
        pod["metadata"] |= {"deletionTimestamp": at(stopped + 1), "deletionGracePeriodSeconds": 0}
        pod["status"]["phase"] = "Failed" if exit_code else "Succeeded"
        pod["status"]["conditions"][0] = condition("Ready", "False", stopped)
        ended = {"terminated": {"exitCode": exit_code, "finishedAt": at(stopped)}}
        pod["status"]["containerStatuses"][0] |= {"ready": False, "state": ended}
    return pod


def vanish(scene, pod):
    scene.items.remove(pod)
    return pod


def started(pod, when, ready):
    pod["metadata"]["creationTimestamp"] = pod["status"]["startTime"] = at(when)
    pod["status"]["conditions"][:] = [condition("Ready", "True", ready), condition("PodScheduled", "True", when)]
    for status in pod["status"]["containerStatuses"]:
        status["state"] = {"running": {"startedAt": at(when + 1)}}
    return pod


def rollout(scene, began=-300, new_at=None, ready=None, old_container=(), **deployment):
    """`web` moves from image 0 to 1. Returns its two old pods, not yet deleted, and its two new ones."""
    new_at = began if new_at is None else new_at
    new = [started(pod, new_at, new_at + 3 if ready is None else ready) for pod in scene.deployment(**deployment)]
    owner = deployment_named(scene)
    current = next(item for item in scene.items if item["metadata"]["name"] == f"web-{HASH}")
    current["metadata"]["creationTimestamp"] = at(new_at)
    template = current["spec"]["template"]
    first, *others = template["spec"]["containers"]
    spec = template["spec"] | {"containers": [first | {"image": "example.org/web:0"} | dict(old_container), *others]}
    metadata = {
        "ownerReferences": current["metadata"]["ownerReferences"],
        "annotations": {"deployment.kubernetes.io/revision": "1"},
    }
    body = {"replicas": 0, "template": template | {"spec": spec}}
    scene.add("ReplicaSet", f"web-{OLD_HASH}", api="apps/v1", metadata=metadata, spec=body)
    scene.event(owner, "ScalingReplicaSet", f"Scaled down replica set web-{OLD_HASH} from 2 to 0", began)
    scene.service(pods=new)
    return [scene.pod("web", "shop", spec, OLD_HASH) for _ in range(2)], new


def outage(scene, start, end, pod):
    """Healthy traffic, then 503 with no upstream from `start` to `end`, then healthy traffic again."""
    scene.requests(range(start - 60, start), to=pod)
    scene.requests(range(start, end), 503)
    scene.requests(range(end, min(end + 60, 0)), to=pod)
