"""The smallest incident that fills every main section of a document."""

from tests.builders import at


def outage(scene, name="web", finalizer="example.com/cleanup"):
    """A Deployment was scaled to zero, 20 requests got a 503, and a finalizer holds one of its stopped pods."""
    (pod,) = scene.deployment(name, replicas=0, pods=1)
    pod["metadata"] |= {"deletionTimestamp": at(-598), "deletionGracePeriodSeconds": 0, "finalizers": [finalizer]}
    pod["status"]["phase"] = "Succeeded"
    pod["status"]["conditions"][0] |= {"status": "False", "lastTransitionTime": at(-600)}
    stopped = {"terminated": {"exitCode": 0, "finishedAt": at(-599)}}
    pod["status"]["containerStatuses"][0] |= {"ready": False, "state": stopped}
    scene.event(pod, "Killing", f"Stopping container {name}", -600)
    scene.service(name)
    scene.requests(range(-640, -600, 2), to=pod, upstream=f"shop-{name}-80")
    scene.requests(range(-600, 0, 30), 503, upstream=f"shop-{name}-80")
    return scene


def healthy(scene, namespace="shop"):
    pods = scene.deployment(namespace=namespace)
    scene.service(namespace=namespace, pods=pods)
    scene.event(pods[0], "Started", "Started container web", -7190)
    scene.requests(range(-40, 0, 2), to=pods[0], upstream=f"{namespace}-web-80")
    return scene
