import json

from tests.collector.mock_api import Refusal, pod


def change(kind, item, version):
    item = {"kind": "Pod", **item, "metadata": {**item.get("metadata", {}), "resourceVersion": version}}
    return json.dumps({"type": kind, "object": item}) + "\n"


def test_a_watch_resumes_where_it_ended_and_again_after_it_expires(api, collect):
    dying = pod("web-1", deleted=True, env=[{"name": "TOKEN", "value": "tr0ub4dor"}])
    gone = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}
    streams = [
        change("MODIFIED", dying, "8") + change("BOOKMARK", {}, "9"),
        json.dumps({"type": "ERROR", "object": gone}) + "\n",
        change("DELETED", dying, "20"),
    ]

    def serve(path, query):
        if path.endswith("/pods") and "watch" in query and streams:
            api.objects["pods"] = [pod("web-2")]
            return streams.pop(0)
        return None

    api.intercept, api.logs["web-1"] = serve, ["draining with tr0ub4dor"]
    api.objects["pods"] = []
    api.objects["endpointslices"] = [{"metadata": {"name": "web-x", "namespace": "shop"}, "endpoints": []}]
    result = collect("-A", "--watch", "6s")
    bundle = result.bundle
    versions = [query["resourceVersion"] for path, query in api.requests if path.endswith("/pods") and "watch" in query]
    assert versions[:3] == ["7", "9", "7"]
    assert [line["type"] for line in bundle.changes("pods")] == ["MODIFIED", "DELETED"]
    assert [entry["status"] for entry in bundle.commands(watched="pods")][:3] == ["ok", "truncated", "ok"]
    [baseline] = bundle.changes("endpointslices")
    assert (baseline["initial"], baseline["object"]["kind"]) == (True, "EndpointSlice")
    assert bundle.files["logs/shop/web-1/app.log"].endswith("draining with [redacted]\n")
    assert "tr0ub4dor" not in bundle.text
    assert (result.code, bundle.names("pods")) == (0, ["web-2"])


def test_a_denied_watch_is_not_retried(api, collect):
    def refuse(path, query):
        if "watch" in query:
            raise Refusal(403, "Forbidden", "watch is forbidden")

    api.intercept = refuse
    result = collect("-A", "--watch", "5m")
    assert (result.code, [entry["status"] for entry in result.bundle.commands(resource="watch")]) == (3, ["denied"] * 3)
