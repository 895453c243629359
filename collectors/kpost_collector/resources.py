"""What is read from the API. collectors/rbac.yaml grants exactly this, and a test holds the two together."""

from __future__ import annotations

from typing import NamedTuple


class Resource(NamedTuple):
    plural: str
    group: str
    namespaced: bool
    page_size: int = 250

    @property
    def name(self) -> str:
        """Its folder in the bundle. Calico has `networkpolicies` too, so its kinds carry their group."""
        return f"{self.plural}.{self.group}" if self.group == _CALICO and self.namespaced else self.plural

    def path(self, version: str, namespace: str | None) -> str:
        root = f"/apis/{self.group}/{version}" if self.group else "/api/v1"
        return f"{root}/namespaces/{namespace}/{self.plural}" if namespace else f"{root}/{self.plural}"


def _group(group: str, namespaced: str, cluster_wide: str = "") -> list[Resource]:
    return [Resource(plural, group, plural in namespaced.split()) for plural in f"{namespaced} {cluster_wide}".split()]


_CALICO = "crd.projectcalico.org"
SERVICES = Resource("services", "", True)
NODES = Resource("nodes", "", False)
PODS = Resource("pods", "", True)
EVENTS = Resource("events", "", True)
SLICES = Resource("endpointslices", "discovery.k8s.io", True)
LEASES = Resource("leases", "coordination.k8s.io", True)
# One ConfigMap may hold a megabyte.
CONFIG_MAPS = Resource("configmaps", "", True, 20)
WATCHED = [PODS, SLICES, EVENTS]

# Most useful first, in case the collection is interrupted.
LISTED = [
    PODS,
    EVENTS,
    SLICES,
    *_group("apps", "deployments replicasets statefulsets daemonsets controllerrevisions"),
    *_group("networking.k8s.io", "ingresses networkpolicies", "ingressclasses"),
    LEASES,
    *_group("", "endpoints resourcequotas limitranges persistentvolumeclaims serviceaccounts"),
    *_group("", "", "namespaces persistentvolumes"),
    *_group("batch", "jobs cronjobs"),
    *_group("autoscaling", "horizontalpodautoscalers"),
    *_group("policy", "poddisruptionbudgets"),
    *_group("storage.k8s.io", "", "storageclasses volumeattachments"),
    *_group("admissionregistration.k8s.io", "", "validatingwebhookconfigurations mutatingwebhookconfigurations"),
    *_group("apiregistration.k8s.io", "", "apiservices"),
    *_group("gateway.networking.k8s.io", "gateways httproutes grpcroutes referencegrants"),
    *_group("policy.networking.k8s.io", "", "adminnetworkpolicies baselineadminnetworkpolicies clusternetworkpolicies"),
    *_group("cilium.io", "ciliumnetworkpolicies", "ciliumclusterwidenetworkpolicies"),
    *_group(_CALICO, "networkpolicies", "globalnetworkpolicies"),
]
ALL = [SERVICES, NODES, *LISTED, CONFIG_MAPS]
