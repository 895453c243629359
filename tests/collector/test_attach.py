import gzip
import json

import pytest

AUDIT = [
    {
        "kind": "Event",
        "verb": "patch",
        "objectRef": {"resource": "secrets"},
        "requestObject": {"data": {"a": "bGVhaw=="}},
    },
    {"kind": "Event", "verb": "delete", "requestURI": "/api/v1/namespaces/shop/pods/web-1", "user": {"username": "ci"}},
]
MANIFEST = """kind: Secret
data:
  tls: bGVhaw==
  file: |
    leak
    user: leak
type: Opaque
---
containers:
- args:
  - leak
  env:
  - name: SEED
    value: "leak"
  - name: PORT
    value: "8080"
  - name: CONFIG
    value: |
      leak
  image: web:1
"""


def test_attachments_are_redacted_in_every_form(api, collect, tmp_path):
    folder, audit = tmp_path / "extra", "".join(json.dumps(line) + "\n" for line in AUDIT)
    folder.mkdir()
    (folder / "audit.log").write_text(audit)
    (folder / "older.log.gz").write_bytes(gzip.compress(audit.encode()))
    (folder / "windows.log").write_bytes(audit.replace("\n", "\r\n").encode("utf-16"))
    (folder / "pod.json").write_text(json.dumps({"env": [{"name": "A", "value": "leak"}], "n": 1}, indent=2))
    (folder / "app.yaml").write_text(MANIFEST)
    (tmp_path / "notes.txt").write_text("logged in with password=leak at 07:00\ncommand:\nrestarted\n")
    bundle = collect("-A", "--attach", str(folder), "--attach", str(tmp_path / "notes.txt")).bundle
    files = {name.rpartition("/")[2]: text for name, text in bundle.under("attached").items()}
    assert "leak" not in bundle.text and "bGVhaw" not in bundle.text
    assert files["audit.log"] == files["older.log"] == files["windows.log"]
    assert json.loads(files["audit.log"].splitlines()[1]) == AUDIT[1]
    assert json.loads(files["pod.json"])["n"] == 1
    assert all(kept in files["app.yaml"] for kept in ("type: Opaque", 'value: "8080"', "image: web:1"))
    assert files["notes.txt"] == "logged in with password=[redacted] at 07:00\ncommand:\nrestarted\n"


@pytest.mark.parametrize(
    ("content", "message"), [(None, "No such file"), (b"\x7fELF\0\0", "not text"), (b"\x1f\x8bxx", "cannot attach")]
)
def test_a_file_that_cannot_be_attached_is_refused_before_any_call(api, collect, tmp_path, content, message):
    if content:
        (tmp_path / "file").write_bytes(content)
    result = collect("--attach", str(tmp_path / "file"))
    assert (result.code, result.written, api.requests) == (2, [], [])
    assert message in result.err
