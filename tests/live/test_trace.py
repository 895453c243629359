"""What `kpost trace` predicts from a bundle, against what a real request then does on the lab."""

import json
import sys
import time

import pytest

from tests.lab.objects import client, deployment, resource, rolled_out, service
from tests.lab.policy import enforce

# A dead address on the caller's own network gives "no route to host", which trace counts as a timeout.
REQUEST = """
import socket, sys
try:
    socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=4).close()
    print("connected")
except socket.gaierror:
    print("dns-failure")
except ConnectionRefusedError:
    print("refused")
except OSError:
    print("timeout")
"""
ONE_QUICK_TRY = {"options": [{"name": "timeout", "value": "1"}, {"name": "attempts", "value": "1"}]}


class Shop:
    """`web` on node-1, and an idle `cli` on node-2."""

    def __init__(self, lab, namespace, folder):
        self.lab, self.namespace, self.bundle = lab, namespace, folder / "bundle.tgz"
        on_first = {"nodeSelector": {"kubernetes.io/hostname": "node-1"}}
        lab.apply(deployment(namespace, "web", replicas=2, pod=on_first), service(namespace, "web"))
        self.start_caller("cli")
        rolled_out(namespace, "web")

    def start_caller(self, name, **pod):
        pod |= {"nodeSelector": {"kubernetes.io/hostname": "node-2"}, "dnsConfig": ONE_QUICK_TRY}
        self.lab.apply(client(self.namespace, name, "http://wbe", env={"SECONDS": 0}, pod=pod))
        rolled_out(self.namespace, name)

    def publish(self, name, target=8080, **spec):
        self.lab.apply(service(self.namespace, name, target, **{"selector": {"app": "web"}} | spec))

    def isolate(self, app, direction, *rules):
        spec = {"podSelector": {"matchLabels": {"app": app}}, "policyTypes": [direction], direction.lower(): rules}
        self.lab.apply(resource("networking.k8s.io/v1", "NetworkPolicy", self.namespace, app, spec=spec))
        enforce()

    def capture(self):
        time.sleep(3)  # For the slices and the nodes' rules to follow.
        done = self.lab.run(sys.executable, "-m", "kpost", "collect", "-A", "-o", self.bundle, "--force")
        assert done.returncode == 0, done.stderr

    def compare(self, host, port=80, caller="cli"):
        """The outcome, which both must agree on, and the layer and code at which trace stops."""
        command = [
            "trace",
            self.bundle,
            "--from",
            f"{self.namespace}/{caller}",
            "--to",
            f"{host}:{port}",
            "--format=json",
        ]
        done = self.lab.run(sys.executable, "-m", "kpost", *command)
        assert done.returncode == 0, done.stderr
        answer = json.loads(done.stdout)
        request = ["exec", f"deployment/{caller}", "--", "python3", "-c", REQUEST, host, port]
        assert answer["outcome"] == self.lab.kubectl("-n", self.namespace, *request).strip(), answer
        assert all(step["status"] == "passed" for step in answer["steps"][:-1]), answer
        return answer["outcome"], answer["steps"][-1]["layer"], answer["steps"][-1]["code"]


@pytest.fixture
def shop(lab, namespace, tmp_path):
    return Shop(lab, namespace, tmp_path)


def test_a_healthy_path_and_faults_of_names_services_and_ports(shop):
    shop.publish("peers", clusterIP="None")
    shop.publish("web-typo", selector={"app": "wbe"})
    shop.publish("wrong-port", 9090)
    shop.publish("wrong-name", "htpp")
    shop.publish("local", internalTrafficPolicy="Local")
    shop.start_caller("hostly", dnsPolicy="Default")
    shop.capture()
    assert shop.compare("web") == ("connected", "pod", None)
    assert shop.compare(f"web.{shop.namespace}.svc.cluster.local.") == ("connected", "pod", None)
    assert shop.compare("peers", 8080) == ("connected", "pod", None)
    assert shop.compare("wbe") == ("dns-failure", "dns", "dns-name-not-found")
    assert shop.compare("web", caller="hostly") == ("dns-failure", "dns", "pod-dns-misconfigured")
    assert shop.compare("web", 81)[1:] == ("service", None)
    assert shop.compare("web-typo")[:2] == ("refused", "endpoints")
    assert shop.compare("wrong-name") == ("refused", "endpoints", "target-port-mismatch")
    assert shop.compare("local") == ("timeout", "endpoints", "no-local-endpoints")
    assert shop.compare("wrong-port") == ("refused", "pod", "target-port-mismatch")


def test_policies(shop):
    shop.start_caller("no-dns")
    shop.start_caller("only-dns")
    shop.start_caller("stranger")
    friends = [{"podSelector": {"matchLabels": {"app": app}}} for app in ("cli", "no-dns", "only-dns")]
    try:
        shop.isolate("web", "Ingress", {"from": friends})
        shop.isolate("no-dns", "Egress", {"ports": [{"port": 8080}, {"port": 53}]})
        shop.isolate("only-dns", "Egress", {"ports": [{"port": 53, "protocol": "UDP"}]})
        shop.capture()
        assert shop.compare("web") == ("connected", "pod", None)
        assert shop.compare("web", caller="stranger") == ("timeout", "policy", "policy-blocks-ingress")
        assert shop.compare("web", caller="only-dns") == ("timeout", "policy", "policy-blocks-egress")
        assert shop.compare("web", caller="no-dns") == ("dns-failure", "dns", "policy-blocks-dns")
    finally:
        shop.lab.kubectl("-n", shop.namespace, "delete", "networkpolicies", "--all")
        enforce()


def test_a_node_that_lacks_the_services_rule(shop, request):
    address = shop.lab.kubectl("-n", shop.namespace, "get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")
    listing = "(iptables-save; nft list table ip kube-proxy) 2>/dev/null"
    saved = f"{listing} | grep -wF {address} | grep -F -e KUBE-SVC -e 'goto service-' || true"
    shop.lab.wait_for("rule", lambda: shop.lab.on_node("node-2", saved).strip())
    time.sleep(3)  # For the last pod's endpoint.
    # kube-proxy would write the rule again at any change to any Service.
    shop.lab.on_node("node-2", "kill -STOP $(cat /run/kube-proxy.pid)")
    request.addfinalizer(lambda: shop.lab.on_node("node-2", "kill -CONT $(cat /run/kube-proxy.pid)"))
    rules = [line for line in shop.lab.on_node("node-2", saved).splitlines() if line.startswith("-A KUBE-SERVICES")]
    if rules:
        shop.lab.on_node("node-2", f"iptables -t nat -D {rules[0].removeprefix('-A ')}")
    else:
        shop.lab.on_node("node-2", f"nft delete element ip kube-proxy service-ips '{{ {address} . tcp . 80 }}'")
    shop.capture()
    assert shop.compare("web")[1:] == ("node-rules", "proxy-rules-stale")
