"""Measures the collector's peak memory against a mock API server on loopback. Needs Linux and kubectl.

python -m bench.collector_memory [PODS]
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kpost_collector.export import build_pyz
from tests.collector.mock_api import PATH, MockApi, node, pod, service

LIMIT_MIB = 200
REPLICAS, PODS_PER_NODE = 15, 30
FIELDS = {f"f:field{n}": {".": {}, "f:name": {}, "f:value": {}} for n in range(70)}
ACCESS = '10.0.0.1 - - "GET /api/orders?page=2 HTTP/1.1" 200 12 "https://shop.example.com/" "Mozilla/5.0" 0.003 ' * 2


class Made:
    """A sequence whose items are made on demand."""

    def __init__(self, count, make):
        self.numbers, self.make = range(count), make

    def __len__(self):
        return len(self.numbers)

    def __getitem__(self, part):
        return [self.make(number) for number in self.numbers[part]]


def large_pod(number):
    """About 16 kB, with a password for each workload. One in 100 is not ready, and one in 1,000 is being deleted."""
    workload = number // REPLICAS
    env = [{"name": f"SETTING_{n}", "value": f"http://app-{n}.team-0:8080/api"} for n in range(30)]
    env.append({"name": "DB_PASSWORD", "value": f"pw{workload}x9Kq2LmZ7"})
    item = pod(
        f"app-{workload}-7d9f8b6c5d-{number}",
        f"team-{workload // 50}",
        labels={"app": "ingress-nginx" if number < 6 else f"app-{workload}"},
        node=f"node-{number // PODS_PER_NODE}",
        ready=number % 100 != 99,
        deleted=number % 1000 == 998,
        owner=f"app-{workload}",
        env=env,
        args=["--port=8080", f"--name=app-{workload}"],
        volumeMounts=[{"name": f"volume-{n}", "mountPath": f"/mnt/{n}", "readOnly": True} for n in range(20)],
    )
    item["metadata"]["managedFields"] = [{"manager": manager, "fieldsV1": FIELDS} for manager in "abc"]
    return item


def kibibytes(pid, file, field):
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/{file}").read_text().split(field)[1].split()[0])
    return 0


def children(pid):
    with suppress(OSError):
        return [child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]
    return []


def main(count):
    api = MockApi()
    api.objects = {
        "pods": Made(count, large_pod),
        "nodes": Made(count // PODS_PER_NODE, lambda n: node(f"node-{n}")),
        "services": Made(count // REPLICAS, lambda n: service(f"app-{n}", f"team-{n // 50}")),
    }
    api.logs = {f"app-0-7d9f8b6c5d-{n}": [ACCESS] * 150_000 for n in range(6)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kubeconfig").write_text(api.kubeconfig())
        (folder / "collector.pyz").write_bytes(build_pyz())
        env = os.environ | {"KUBECONFIG": str(folder / "kubeconfig"), "PATH": PATH, "HOME": name}
        start, own, together = time.monotonic(), 0, 0
        process = subprocess.Popen([sys.executable, "collector.pyz", "-A", "-o", "bundle.tgz"], cwd=folder, env=env)
        while process.poll() is None:
            own = max(own, kibibytes(process.pid, "status", "VmHWM:"))
            family = [process.pid, *children(process.pid)]
            together = max(together, sum(kibibytes(pid, "smaps_rollup", "Pss:") for pid in family))
            time.sleep(0.1)
        seconds = time.monotonic() - start
        with tarfile.open(folder / "bundle.tgz") as archive:
            pages = (archive.extractfile(entry).read() for entry in archive if entry.name.startswith("objects/pods/"))
            stored, size = map(sum, zip(*((page.count(b"\n") - 2, len(page)) for page in pages), strict=True))
    api.close()
    cpu = os.times().children_user + os.times().children_system
    print(f"{stored} pods ({size / 1e9:.2f} GB of JSON) in {seconds:.0f} s, with {cpu:.0f} s of CPU")
    print(f"peak: collector {own >> 10} MiB resident; with its kubectl processes {together >> 10} MiB proportional")
    return process.returncode or int(stored != count or max(own, together) >> 10 >= LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 150_000))
