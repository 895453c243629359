import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kpost_collector import logs
from kpost_collector.capture import batches
from kpost_collector.inventory import Inventory
from kpost_collector.secrets import mask
from kpost_collector.tail import Tail
from tests.collector.mock_api import Refusal, node, pod, service


def test_logs_that_matter_come_first_and_workloads_take_turns():
    inventory = Inventory(None)
    inventory.see_service(service("cart"))
    for item in [
        pod("idle-1", "far", owner="idle"),
        pod("idle-2", "far", owner="idle"),
        pod("other", "far"),
        pod("neighbour"),
        pod("caller", "far", env=[{"name": "URL", "value": "http://cart.shop/api"}]),
        pod("sick", ready=False),
        pod("dns", "kube-system", labels={"k8s-app": "kube-dns"}),
        pod("edge", "edge", labels={"app.kubernetes.io/name": "traefik"}),
        pod("dying", deleted=True),
    ]:
        inventory.see_pod(item)
    order = [found.name for found in inventory.pods_by_priority()]
    assert order == ["dying", "edge", "dns", "sick", "caller", "neighbour", "idle-1", "other", "idle-2"]


@pytest.mark.parametrize(
    ("cap", "kept", "status"),
    [((3, 999), "789", "truncated"), ((99, 70), "89", "truncated"), ((10, 999), "0123456789", "ok")],
)
def test_a_cap_keeps_the_newest_lines_and_is_recorded(api, collect, monkeypatch, cap, kept, status):
    monkeypatch.setattr(logs, "POD_CAP", cap)
    api.logs["web-1"] = list("0123456789")
    bundle = collect("-A").bundle
    assert [line.split()[1] for line in bundle.files["logs/shop/web-1/app.log"].splitlines()] == list(kept)
    [entry] = bundle.commands(resource="logs")
    assert (entry["status"], entry["covers"]["from"]) == (status, "2026-07-21T07:00:00.000000000Z")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(0, 2999), max_size=30), st.integers(100, 9000))
def test_the_newest_whole_lines_are_kept_however_they_arrive(lengths, step):
    lines, tail = [b"x" * length + b"\n" for length in lengths], Tail(10_000)
    stream = b"".join(lines)
    for start in range(0, len(stream), step):
        tail.add(stream[start : start + step])
    while sum(map(len, lines)) > 10_000:
        lines.pop(0)
    assert (b"".join(tail.blocks), tail.cut) == (b"".join(lines), len(stream) > 10_000)


def test_a_private_key_is_masked_across_the_end_of_a_batch():
    lines = ["x" * ((1 << 18) - 10) + "\n", "-----BEGIN PRIVATE KEY-----\n", "MIIE" * 16 + "\n"]
    assert "MIIE" not in "".join(map(mask, batches(lines)))


def test_logs_past_the_overall_cap_are_counted(api, collect, monkeypatch):
    monkeypatch.setattr(logs, "MOST_FILES", 1)
    api.objects["pods"] += [pod("web-2"), pod("sick", ready=False)]
    result = collect("-A")
    assert list(result.bundle.under("logs")) == ["logs/shop/sick/app.log"]
    assert "2 logs were left out" in result.err


def test_the_previous_run_is_read_whatever_its_age(api, collect):
    api.objects["pods"][0]["status"]["containerStatuses"][0]["lastState"] = {"terminated": {"exitCode": 1}}
    bundle = collect("-A", "--since", "2020-01-02T05:00:00+02:00").bundle
    assert list(bundle.under("logs")) == ["logs/shop/web-1/app.log", "logs/shop/web-1/app.previous.log"]
    asked = {query.get("previous"): query.get("sinceTime") for path, query in api.requests if path.endswith("/log")}
    assert asked == {None: "2020-01-02T03:00:00Z", "true": None}


def test_logs_that_cannot_be_had_leave_no_file_and_do_not_fail_the_run(api, collect):
    def refuse(path, query):
        if path.endswith("/hidden/log"):
            raise Refusal(403, "Forbidden", 'pods "hidden" is forbidden')
        return "unable to retrieve container logs for containerd://1" if path.endswith("/log") else None

    api.objects["pods"] += [pod("hidden", "bank"), pod("lost", node="node-2")]
    api.objects["nodes"].append(node("node-2", "Unknown"))
    api.intercept = refuse
    result = collect("-A")
    statuses = {entry["pod"]: entry["status"] for entry in result.bundle.commands(resource="logs")}
    assert statuses == {"web-1": "failed", "hidden": "denied", "lost": "skipped"}
    assert (result.code, result.bundle.under("logs")) == (0, {})
