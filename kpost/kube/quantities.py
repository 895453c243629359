"""Resource quantities, such as `2300Mi` and `250m`."""

import re

from kpost.kube.objects import PodSpec
from kpost.kube.objects.meta import Quantity

_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)([KMGTPE]i|[numkMGTPE]?)")
_SCALE = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_SCALE |= {unit: 1000.0**power for power, unit in enumerate("kMGTPE", 1)}
_SCALE |= {f"{unit}i": 1024.0**power for power, unit in enumerate("KMGTPE", 1)}


def amount(quantity: Quantity | None) -> float | None:
    """In cores, bytes or pieces; None if it is no quantity."""
    match = _QUANTITY.fullmatch(str(quantity))
    return float(match[1]) * _SCALE[match[2]] if match else None


def requested(spec: PodSpec, resource: str) -> float:
    """What the scheduler reserves for a pod. A limit with no request counts as the request."""
    asks = {
        path: amount(container.resources.requests.get(resource, container.resources.limits.get(resource))) or 0
        for path, container in spec.all_containers()
    }
    return max([sum(asks[path] for path, _ in spec.running_containers()), *asks.values()])
