"""A real three-host Kubernetes cluster in network namespaces, with no route to anywhere else.

`with Cluster() as cluster:` starts it and takes it down again. The control plane runs in the
namespace `NAME-hub`, which also serves as the bastion.
"""

import json
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("LAB_HOME", Path.home() / ".cache/k8s-lab"))
NAME = os.environ.get("LAB_NAME", "lab")
RUN = HOME / "run" / NAME
HUB = "172.30.0.1"
NODES = {"node-1": 1, "node-2": 2}
CONTROLLERS = ["cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "name=systemd"]
PATH = f"{RUN}/bin:{HOME}/k8s/bin:{HOME}/root/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENV = {"PATH": PATH, "HOME": str(RUN), "KUBECONFIG": str(RUN / "admin.conf")}
USERS = {
    "admin": ("kubernetes-admin", "system:masters"),
    "controller-manager": ("system:kube-controller-manager", ""),
    "scheduler": ("system:kube-scheduler", ""),
    "kube-proxy": ("system:kube-proxy", ""),
    **{node: (f"system:node:{node}", "system:nodes") for node in NODES},
}


def run(*command: object, stdin: str | None = None, check: bool = True) -> str:
    done = subprocess.run([str(word) for word in command], input=stdin, env=ENV, capture_output=True, text=True)
    if check and done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}: {done.stderr.strip()}")
    return done.stdout


def in_hub(*command: object) -> list[str]:
    return ["ip", "netns", "exec", f"{NAME}-hub", *map(str, command)]


def is_up() -> bool:
    return Path(f"/run/netns/{NAME}-hub").exists()


def bastion_env() -> dict[str, str]:
    """The caller's environment, with the lab's kubectl, ssh and credentials in front."""
    return os.environ | {"PATH": f"{RUN}/bin:{HOME}/k8s/bin:{os.environ['PATH']}", "KUBECONFIG": ENV["KUBECONFIG"]}


def kubectl(*arguments: object, stdin: str | None = None, check: bool = True) -> str:
    return run(*in_hub("kubectl", *arguments), stdin=stdin, check=check)


def apply(*objects: dict[str, Any]) -> None:
    kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def listed(kind: str, *scope: str) -> list[dict[str, Any]]:
    return json.loads(kubectl("get", kind, *(scope or ["-A"]), "-o", "json"))["items"]


def on_node(node: str, script: str) -> str:
    """Runs a shell line on a node, as `ssh NODE` would."""
    return run("ssh", node, script)


def wait_for(what: str, holds: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"no {what} after {seconds} s; logs are in {RUN}")
        time.sleep(0.5)


def own_cgroups() -> list[Path]:
    """This process's cgroup v1 folders. The lab's cgroups go below them, so any limits still apply."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    found = [
        Path(f"/sys/fs/cgroup/{name.removeprefix('name=')}{path}") for _, name, path in rows if name in CONTROLLERS
    ]
    if len(found) != len(CONTROLLERS):
        raise RuntimeError("the lab needs cgroup v1 with each controller mounted on its own")
    return found


class Cluster:
    def __init__(self, proxy_mode: str = "iptables") -> None:
        self.proxy_mode = proxy_mode
        self.processes: list[subprocess.Popen[bytes]] = []
        self.cgroups: list[Path] = []

    def __enter__(self) -> Self:
        if is_up():
            raise RuntimeError("a lab is already up, or was killed: see docs/lab.md")
        shutil.rmtree(RUN, ignore_errors=True)
        (RUN / "bin").mkdir(parents=True)
        try:
            self.make_network()
            self.make_credentials()
            self.start_control_plane()
            for node, number in NODES.items():
                self.start_node(node, number)
            wait_for("nodes", lambda: kubectl("get", "nodes", check=False).count(" Ready") == len(NODES))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        for cgroup in self.cgroups:
            wait_for("empty cgroups", lambda top=cgroup: not any(f.read_text() for f in top.rglob("cgroup.procs")))
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
        for host in ("hub", *NODES):
            run("ip", "netns", "del", f"{NAME}-{host}", check=False)

    def spawn(self, name: str, *command: object) -> subprocess.Popen[bytes]:
        with open(RUN / f"{name}.log", "ab") as log:
            words = [str(word) for word in command]
            self.processes.append(subprocess.Popen(words, env=ENV, stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        (RUN / f"{name}.pid").write_text(str(self.processes[-1].pid))
        return self.processes[-1]

    def make_network(self) -> None:
        for host in ("hub", *NODES):
            run("ip", "netns", "add", f"{NAME}-{host}")
        hub = ["link set lo up", "link add br0 type bridge", f"addr add {HUB}/24 dev br0", "link set br0 up"]
        for node, number in NODES.items():
            hub += [
                f"link add {node} type veth peer name eth0 netns {NAME}-{node}",
                f"link set {node} master br0 up",
                f"route add 10.244.{number}.0/24 via 172.30.0.1{number}",
            ]
        run("ip", "-n", f"{NAME}-hub", "-batch", "-", stdin="\n".join(hub))
        for node, number in NODES.items():
            steps = ["link set lo up", f"addr add 172.30.0.1{number}/24 dev eth0", "link set eth0 up"]
            steps += [f"route add default via {HUB}"]
            steps += [f"route add 10.244.{n}.0/24 via 172.30.0.1{n}" for n in NODES.values() if n != number]
            run("ip", "-n", f"{NAME}-{node}", "-batch", "-", stdin="\n".join(steps))
        ssh = RUN / "bin/ssh"
        ssh.write_text(
            "#!/bin/sh\n# Stands in for ssh: enters a lab node's namespaces.\n"
            "while case $1 in -[oilpFJ]) shift 2;; -*) shift;; *) false;; esac; do :; done\n"
            'node=${1#*@}; shift; [ "$1" = -- ] && shift\n'
            f'[ -f "{RUN}/$node/pid" ] || {{ echo "ssh: Could not resolve hostname $node" >&2; exit 255; }}\n'
            f'exec nsenter -t "$(cat "{RUN}/$node/pid")" -n -m -p -u sh -c "$*"\n'
        )
        ssh.chmod(0o755)

    def make_credentials(self) -> None:
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 30, "-subj", "/CN=lab",
            "-addext", f"subjectAltName=IP:{HUB},IP:10.96.0.1", "-keyout", RUN / "key.pem",
            "-out", RUN / "cert.pem")  # fmt: skip
        rows = []
        for name, (user, group) in USERS.items():
            token = secrets.token_hex(16)
            rows.append(f"{token},{user},{name}" + (f",{group}" if group else ""))
            server = {"server": f"https://{HUB}:6443", "certificate-authority": str(RUN / "cert.pem")}
            config = {
                "apiVersion": "v1", "kind": "Config", "current-context": "lab",
                "clusters": [{"name": "lab", "cluster": server}],
                "users": [{"name": name, "user": {"token": token}}],
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
            }  # fmt: skip
            (RUN / f"{name}.conf").write_text(json.dumps(config))
        (RUN / "tokens.csv").write_text("\n".join(rows) + "\n")

    def start_control_plane(self) -> None:
        cert, key = RUN / "cert.pem", RUN / "key.pem"
        (RUN / "Corefile").write_text(f". {{\n bind {HUB}\n hosts {{\n {HUB} api.example.com registry.lab\n }}\n}}\n")
        self.spawn("upstream-dns", *in_hub("coredns", "-conf", RUN / "Corefile"))
        self.spawn("api.example.com", *in_hub("env", "PORT=80", f"BIND={HUB}", "python3", HERE / "image/server.py"))
        self.spawn("etcd", *in_hub("etcd", "--data-dir", RUN / "etcd"))
        self.spawn("kube-apiserver", *in_hub(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--advertise-address={HUB}",
            f"--bind-address={HUB}", f"--tls-cert-file={cert}", f"--tls-private-key-file={key}",
            f"--token-auth-file={RUN}/tokens.csv", "--authorization-mode=Node,RBAC",
            "--service-cluster-ip-range=10.96.0.0/16", "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            "--kubelet-preferred-address-types=InternalIP", "--allow-privileged",
            f"--audit-policy-file={HERE}/audit-policy.yaml", f"--audit-log-path={RUN}/audit.log",
        ))  # fmt: skip
        wait_for("API server", lambda: kubectl("get", "--raw", "/readyz", check=False) == "ok")
        self.spawn("kube-controller-manager", *in_hub(
            "kube-controller-manager", f"--kubeconfig={RUN}/controller-manager.conf", "--leader-elect=false",
            "--use-service-account-credentials", f"--service-account-private-key-file={key}",
            f"--root-ca-file={cert}", "--secure-port=0",
        ))  # fmt: skip
        self.spawn("kube-scheduler", *in_hub(
            "kube-scheduler", f"--kubeconfig={RUN}/scheduler.conf", "--leader-elect=false", "--secure-port=0"
        ))  # fmt: skip

    def start_node(self, node: str, number: int) -> None:
        folder = RUN / node
        for name in ("var-lib", "var-log", "cni"):
            (folder / name).mkdir(parents=True)
        self.configure_node(node, number)
        joins = ""
        for parent in own_cgroups():
            cgroup = parent / f"{NAME}-{node}"
            cgroup.mkdir()
            self.cgroups.append(cgroup)
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (parent / name).exists():
                    (cgroup / name).write_text((parent / name).read_text())
            joins += f"echo $$ >{cgroup}/cgroup.procs; "
        outer = self.spawn(
            node, "sh", "-c", joins + 'exec "$@"', "-", "ip", "netns", "exec", f"{NAME}-{node}",
            "unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--mount-proc", "--kill-child",
            "bash", HERE / "node.sh", node, folder, HOME / "images.tar", " ".join(CONTROLLERS),
        )  # fmt: skip
        wait_for(node, lambda: (folder / "var-log/containerd.log").exists())
        (folder / "pid").write_text(run("pgrep", "-P", outer.pid).strip())

    def configure_node(self, node: str, number: int) -> None:
        folder = RUN / node
        shutil.copy(RUN / f"{node}.conf", folder / "kubelet.conf")
        (folder / "resolv.conf").write_text(f"nameserver {HUB}\n")
        (folder / "containerd.toml").write_text(f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.lab/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{HOME}/k8s/lib/cni", conf_dir = "{folder}/cni" }}
""")
        ipam = {"type": "host-local", "subnet": f"10.244.{number}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
        files = {
            "cni/10-lab.conflist": {"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": ipam}]},
            "kubelet.json": {
                "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
                "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
                "authorization": {"mode": "AlwaysAllow"},
                "clusterDNS": ["10.96.0.10"], "clusterDomain": "cluster.local", "failSwapOn": False,
                "oomScoreAdj": 0, "imageGCHighThresholdPercent": 100, "runtimeRequestTimeout": "20s",
                "evictionHard": {"memory.available": "100Mi"}, "volumePluginDir": "/var/lib/kubelet/plugins-exec",
            },
            "kube-proxy.json": {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
                "clientConnection": {"kubeconfig": str(RUN / "kube-proxy.conf")}, "mode": self.proxy_mode,
                "clusterCIDR": "10.244.0.0/16", "oomScoreAdj": 0, "conntrack": {"maxPerCore": 0},
            },
        }  # fmt: skip
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
