"""Builds the lab's container images from local files, as archives that `ctr` can import."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
# Every name is the same file system; only the start command differs.
IMAGES = {
    "registry.lab/pause:1": ["/bin/sh", "-c", "trap exit TERM; sleep 2147483647 & wait"],
    "registry.lab/coredns:1.8.4": ["/usr/local/bin/coredns", "-conf", "/etc/coredns/Corefile"],
    "registry.lab/ingress-nginx/controller:1": ["/usr/bin/python3", "-u", "/app/ingress.py"],
    "registry.lab/client:1": ["/usr/bin/python3", "-u", "/app/client.py"],
    "registry.lab/app:v2.3.0": ["/usr/bin/python3", "-u", "/app/server.py"],
    "registry.lab/app:v2.3.1": ["/usr/bin/python3", "-u", "/app/server.py"],
    "registry.lab/proxy:1.8": ["/usr/bin/python3", "-u", "/app/server.py"],
    "registry.lab/redis:8": ["/usr/local/bin/redis-server", "--protected-mode", "no", "--save", ""],
}
KUBE_PROXY = {"registry.lab/kube-proxy:v1.34.3": ["/usr/bin/sleep", "infinity"]}
TRAEFIK = {"registry.lab/traefik:3": ["/usr/local/bin/traefik"]}


def copy(source: Path, root: Path, target: str | None = None) -> None:
    """Copies a program and the shared libraries it loads."""
    linked = subprocess.run(["ldd", source], capture_output=True, text=True).stdout
    pairs = [(source, target or str(source))]
    pairs += [(Path(lib), lib) for lib in re.findall(r"(/\S+) \(0x", linked) if ".." not in lib]
    for origin, name in pairs:
        destination = root / name.lstrip("/")
        destination.parent.mkdir(parents=True, exist_ok=True)
        if not destination.exists():
            shutil.copy(origin, destination)


def fill_base(root: Path, home: Path) -> None:
    busybox = home / "root/bin/busybox"
    copy(busybox, root, "/bin/busybox")
    for applet in subprocess.check_output([busybox, "--list"], text=True).split():
        if applet != "busybox":
            (root / "bin" / applet).symlink_to("busybox")
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib") / python.name
    unused = shutil.ignore_patterns("test", "config-*", "lib2to3", "pydoc_data", "sitecustomize*")
    shutil.copytree(library, root / "usr/lib" / python.name, ignore=unused)
    copy(python, root, "/usr/bin/python3")
    for module in (library / "lib-dynload").glob("_ssl*"):
        copy(module, root)
    copy(home / "root/usr/sbin/nginx", root, "/usr/sbin/nginx")
    copy(home / "k8s/bin/coredns", root, "/usr/local/bin/coredns")
    copy(home / "redis/bin/redis-server", root, "/usr/local/bin/redis-server")
    for name in ("libssl.so.3", "libcrypto.so.3"):  # Redis looks for its own builds in ../lib.
        copy(home / "redis/lib" / name, root, f"/usr/local/lib/{name}")
    shutil.copytree(HERE / "image", root / "app", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in ("tmp", "etc", "var/lib/nginx", "var/log/nginx", "run"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files dns\n")


def fill_traefik(root: Path, home: Path) -> None:
    copy(home / "k8s/bin/traefik", root, "/usr/local/bin/traefik")
    copy(Path("/lib64/ld-linux-x86-64.so.2"), root)  # Traefik asks for the loader, though ldd lists none.


def fill_kube_proxy(root: Path) -> None:
    """The tools of kube-proxy's image and, as in its newer builds, no shell."""
    for name in ("xtables-nft-multi", "xtables-legacy-multi", "nft", "conntrack"):
        copy(Path("/usr/sbin", name), root)
    for name, backend in (("iptables-save", "nft"), ("iptables-nft-save", "nft"), ("iptables-legacy-save", "legacy")):
        (root / "usr/sbin" / name).symlink_to(f"xtables-{backend}-multi")
    for plugin in Path("/usr/lib/x86_64-linux-gnu/xtables").glob("*.so"):
        copy(plugin, root)
    copy(Path("/usr/bin/sleep"), root)


def build(output: Path, images: dict[str, list[str]], fill: Callable[[Path], None]) -> None:
    layer = io.BytesIO()
    with tempfile.TemporaryDirectory() as root, tarfile.open(fileobj=layer, mode="w") as tar:
        fill(Path(root))
        for entry in Path(root).iterdir():
            tar.add(entry, entry.name)
    files = {"layer.tar": layer.getvalue()}
    rootfs = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(files["layer.tar"]).hexdigest()]}
    manifest = []
    for number, (name, command) in enumerate(images.items()):
        config = {"Entrypoint": command, "Env": ["PATH=/usr/sbin:/usr/bin:/bin"], "Labels": {"name": name}}
        image = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
        files[f"{number}.json"] = json.dumps(image).encode()
        manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": ["layer.tar"]})
    files["manifest.json"] = json.dumps(manifest).encode()
    partial = output.with_suffix(".partial")  # A cluster may be starting from the old archive.
    with tarfile.open(partial, "w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    partial.replace(output)


if __name__ == "__main__":
    home = Path(sys.argv[1])
    build(home / "images.tar", IMAGES, lambda root: fill_base(root, home))
    build(home / "kube-proxy.tar", KUBE_PROXY, fill_kube_proxy)
    build(home / "traefik.tar", TRAEFIK, lambda root: fill_traefik(root, home))
