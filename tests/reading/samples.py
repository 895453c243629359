"""Small inputs, and an independent check that a quote stands where its evidence says."""

import io
import json
import re
import tarfile
import zipfile

NOON = "2026-03-01T12:00:00Z"


def pod(name, namespace="shop", *, app="web", version=100, ready=True, **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "uid": f"uid-{name}",
            "resourceVersion": str(version),
            "creationTimestamp": NOON,
            "labels": {"app.kubernetes.io/name": app, "tier": "前端"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": f"{app}-5d8f", "uid": app, "controller": True}],
            **metadata,
        },
        "spec": {
            "nodeName": f"node-{name}",
            "containers": [{"name": app, "image": f"{app}:1", "env": [{"name": "DB_PASSWORD", "value": "hunter two"}]}],
        },
        "status": {
            "phase": "Running",
            "podIP": "10.0.0.1",
            "conditions": [
                {"type": "Initialized", "status": "True"},
                {"type": "Ready", "status": str(ready), "message": 'said "so"\nand <more>'},
            ],
        },
    }


def listed(items, kind="List", version=""):
    return {"apiVersion": "v1", "items": items, "kind": kind, "metadata": {"resourceVersion": version}}


def pretty(value):
    return json.dumps(value, indent=4, ensure_ascii=False) + "\n"


def compact(value):
    return json.dumps(value, separators=(",", ":")) + "\n"


def access_log(seconds, status=200):
    return "".join(
        f'10.0.0.9 - - [01/Mar/2026:12:{second // 60:02}:{second % 60:02} +0000] "GET /a HTTP/1.1" {status} 5 '
        f'"-" "curl" 80 0.000 [shop-web-80] [] 10.0.0.1:8080 5 0.000 {status} {second:032x}\n'
        for second in seconds
    )


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def names(tables, kind="Pod"):
    return sorted(name for _, name in tables.objects.get(kind, {}))


def noticed(tables, kind):
    return [notice.values for notice in tables.notices if notice.kind == kind]


def stands_in(evidence, text):
    if evidence.line is None:
        value = json.loads(text)
        for step in evidence.pointer.split("/")[1:]:
            value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
        place = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    else:
        place = "".join(text.split("\n")[evidence.line - 1 :][: evidence.quote.count("\n") + 1])
    pieces = [piece for piece in re.split(r"…|\[redacted\]", "".join(evidence.quote.split())) if piece]
    return bool(pieces) and all(piece in "".join(place.split()) for piece in pieces)
