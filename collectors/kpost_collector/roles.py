"""Recognises the cluster's plumbing by the labels that its usual charts and installers set."""

from __future__ import annotations

import re
from typing import Any

INGRESS, DNS, KUBE_PROXY = "ingress", "dns", "kube-proxy"
_NAME_LABELS = ("app.kubernetes.io/name", "app", "k8s-app", "component", "name", "istio")
_ROLES = {
    INGRESS: re.compile(
        r"(?:.*-)?(?:ingress-nginx|nginx-ingress|traefik|ingress-?controller|ingressgateway|haproxy-ingress"
        r"|kubernetes-ingress|contour|kong|emissary-ingress|apisix|nginx-gateway|load-balancer-controller)(?:-.*)?|envoy"
    ),
    DNS: re.compile(r"(?:.*-)?(?:kube-dns|coredns|node-local-dns|nodelocaldns)"),
    KUBE_PROXY: re.compile(r"kube-proxy"),
}
_MARKER_LABELS = {
    "gateway.networking.k8s.io/gateway-name": INGRESS,
    "ingresscontroller.operator.openshift.io/deployment-ingresscontroller": INGRESS,
    "dns.operator.openshift.io/daemonset-dns": DNS,
}


def role_of(labels: dict[str, str], *names: str) -> str | None:
    for label, role in _MARKER_LABELS.items():
        if label in labels:
            return role
    candidates = [*names, *(labels[label] for label in _NAME_LABELS if label in labels)]
    return next((role for role, form in _ROLES.items() if any(map(form.fullmatch, candidates))), None)


def is_routing_config(config_map: dict[str, Any]) -> bool:
    metadata = config_map["metadata"]
    name = re.sub(r"-(?:config|custom)$", "", metadata["name"])
    if re.search(r"headers|auth|secret|cred", name):
        return False
    is_named = name in ("nginx-configuration", "tcp-services", "udp-services")
    return is_named or "Corefile" in (config_map.get("data") or {}) or bool(role_of(metadata.get("labels") or {}, name))
