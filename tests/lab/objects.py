"""Short builders for the Kubernetes objects that scenarios use, and the cluster's add-ons."""

from typing import Any

from tests.lab.cluster import HOME, NODES, apply, kubectl, on_node

Object = dict[str, Any]
ON_FIRST_NODE = {"nodeSelector": {"kubernetes.io/hostname": "node-1"}}
COREFILE = """.:53 {
    log
    errors
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
       ttl 30
    }
    forward . /etc/resolv.conf
    cache 30
    loop
}
"""


def resource(api: str, kind: str, namespace: str | None, name: str, **body: Any) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def namespace(name: str) -> Object:
    return resource("v1", "Namespace", None, name)


def deployment(
    namespace: str,
    name: str,
    *,
    image: str = "app:v2.3.0",
    replicas: int = 3,
    env: dict[str, Any] | None = None,
    labels: dict[str, str] | None = None,
    container: Object | None = None,
    pod: Object | None = None,
    finalizers: list[str] | None = None,
    strategy: Object | None = None,
) -> Object:
    """`container` and `pod` are merged over the defaults; a None value removes a default."""
    labels = labels or {"app": name}
    main: Object = {"name": name, "image": f"registry.lab/{image}"}
    main["env"] = [{"name": key, "value": str(value)} for key, value in (env or {}).items()]
    if image.startswith("app:"):
        main["ports"] = [{"name": "http", "containerPort": int((env or {}).get("PORT", 8080))}]
        main["readinessProbe"] = {"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 2}
    main = {key: value for key, value in (main | (container or {})).items() if value is not None}
    metadata = {"labels": labels} | ({"finalizers": finalizers} if finalizers else {})
    template = {"metadata": metadata, "spec": {"containers": [main], **(pod or {})}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, "strategy": strategy or {}}
    return resource("apps/v1", "Deployment", namespace, name, spec=spec)


def service(namespace: str, name: str, target: int | str = 8080, **spec: Any) -> Object:
    defaults = {"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": target}]}
    return resource("v1", "Service", namespace, name, spec=defaults | spec)


def ingress(namespace: str, name: str, controller: str = "nginx", port: int = 80) -> Object:
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": port}}}}
    spec = {"ingressClassName": controller, "rules": [{"host": f"{name}.example.com", "http": {"paths": [path]}}]}
    return resource("networking.k8s.io/v1", "Ingress", namespace, name, spec=spec)


def client(namespace: str, name: str, url: str, *, env: Object | None = None, **options: Any) -> Object:
    return deployment(namespace, name, image="client:1", replicas=1, env={"URL": url, **(env or {})}, **options)


def visitors(name: str, rate: int = 10, controller: str = "ingress-nginx") -> Object:
    """Traffic for NAME.example.com through an ingress controller."""
    env = {"HOST": f"{name}.example.com", "RATE": rate, "TIMEOUT_S": 20}
    url = f"http://{controller}.{controller}/api/orders"
    return client("loadgen", f"{name}-visitors", url, env=env, pod=ON_FIRST_NODE)


def rolled_out(namespace: str, *names: str) -> None:
    for name in names:
        kubectl("-n", namespace, "rollout", "status", f"deployment/{name}", "--timeout=150s")


def install_kube_proxy_pods() -> None:
    """Pods to `kubectl exec` into for a node's rules. They only sleep: kube-proxy itself runs on the node."""
    for node in NODES:
        on_node(node, f"ctr -n k8s.io images import {HOME}/kube-proxy.tar")
    pods = deployment(
        "kube-system", "kube-proxy", image="kube-proxy:v1.34.3", labels={"k8s-app": "kube-proxy"},
        container={"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}, pod={"hostNetwork": True},
    )  # fmt: skip
    del pods["spec"]["replicas"], pods["spec"]["strategy"]
    apply(pods | {"kind": "DaemonSet"})
    kubectl("-n", "kube-system", "rollout", "status", "daemonset/kube-proxy", "--timeout=150s")


def install_addons() -> None:
    """CoreDNS with query logging, and the nginx ingress."""
    apply(namespace("ingress-nginx"), namespace("loadgen"))
    readers = ["kube-system", "ingress-nginx", "traefik"]
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    rbac = "rbac.authorization.k8s.io"
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": n} for n in readers]
    dns_ports = [{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53}]
    nginx = {"app.kubernetes.io/name": "ingress-nginx", "app.kubernetes.io/component": "controller"}
    apply(
        resource(f"{rbac}/v1", "ClusterRole", None, "addons", rules=[rule]),
        resource(f"{rbac}/v1", "ClusterRoleBinding", None, "addons", subjects=subjects,
                 roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": "addons"}),
        resource("v1", "ConfigMap", "kube-system", "coredns", data={"Corefile": COREFILE}),
        deployment(
            "kube-system", "coredns", image="coredns:1.8.4", replicas=1, labels={"k8s-app": "kube-dns"},
            container={"volumeMounts": [{"name": "config", "mountPath": "/etc/coredns"}],
                       "ports": [{"name": p["name"], "containerPort": 53, "protocol": p.get("protocol", "TCP")}
                                 for p in dns_ports],
                       "readinessProbe": {"httpGet": {"path": "/ready", "port": 8181}, "periodSeconds": 2}},
            pod={"dnsPolicy": "Default", "volumes": [{"name": "config", "configMap": {"name": "coredns"}}],
                 **ON_FIRST_NODE},
        ),
        service("kube-system", "kube-dns", selector={"k8s-app": "kube-dns"}, clusterIP="10.96.0.10", ports=dns_ports),
        deployment("ingress-nginx", "ingress-nginx-controller", image="ingress-nginx/controller:1", replicas=1,
                   labels=nginx, container={"name": "controller", "ports": [{"containerPort": 80}]}, pod=ON_FIRST_NODE),
        service("ingress-nginx", "ingress-nginx", 80, selector=nginx),
    )  # fmt: skip
    rolled_out("kube-system", "coredns")
    rolled_out("ingress-nginx", "ingress-nginx-controller")


def install_traefik(log_format: str) -> None:
    """Traefik, with its access log as `json` or `common`."""
    if "traefik" not in on_node("node-1", "ctr -n k8s.io images list -q"):
        on_node("node-1", f"ctr -n k8s.io images import {HOME}/traefik.tar")
    labels = {"app.kubernetes.io/name": "traefik"}
    flags = [
        "--entrypoints.web.address=:80", "--ping", "--providers.kubernetesingress.ingressclass=traefik",
        "--providers.kubernetesingress.allowemptyservices", f"--accesslog.format={log_format}",
        "--global.checknewversion=false", "--global.sendanonymoususage=false",
    ]  # fmt: skip
    probe = {"httpGet": {"path": "/ping", "port": 8080}, "periodSeconds": 2, "timeoutSeconds": 5}
    apply(
        namespace("traefik"),
        resource("networking.k8s.io/v1", "IngressClass", None, "traefik",
                 spec={"controller": "traefik.io/ingress-controller"}),
        deployment("traefik", "traefik", image="traefik:3", replicas=1, labels=labels, pod=ON_FIRST_NODE,
                   container={"args": flags, "ports": [{"containerPort": 80}], "readinessProbe": probe}),
        service("traefik", "traefik", 80, selector=labels),
    )  # fmt: skip
    rolled_out("traefik", "traefik")
