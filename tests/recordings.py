"""The recorded incidents, and how a report is held against their truth. docs/lab.md has the fields."""

import json
import tarfile
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

RECORDINGS = sorted((Path(__file__).parent / "incidents").glob("*.tgz"))


def truth_of(bundle):
    return json.loads(bundle.with_suffix(".json").read_text())


def files_of(bundle):
    """By path below the top folder."""
    with tarfile.open(bundle) as archive:
        return {m.name.partition("/")[2]: archive.extractfile(m).read().decode() for m in archive if m.isfile()}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def is_about(finding, patterns):
    return any(fnmatchcase(f"{finding.subject.namespace or ''}/{finding.subject.name}", p) for p in patterns)


def is_right(finding, truth):
    return bool({finding.code, f"{finding.code}/{finding.detail}"} & set(truth["root"])) and is_about(
        finding, truth["about"]
    )


def removal_errors(report, truth):
    """Seconds between each pod's reported and audited removal from the endpoints."""
    rows = {f"{row.namespace}/{row.pod}": row.endpoint_removed for row in report.terminations}
    actual = truth.get("endpoint_removed", {})
    return {pod: abs((rows[pod].at - datetime.fromisoformat(at)).total_seconds()) for pod, at in actual.items()}
