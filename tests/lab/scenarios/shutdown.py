"""Pods that stop too soon, too late or never."""

import json
from time import sleep

from tests.lab.scenarios import decoys
from tests.lab.scenarios.catalogue import scenario
from tests.lab.scenarios.workloads import RECREATE, SURGE_FIRST, Workload, call, serve, start, stays_healthy, visit

ABRUPT = {"DRAIN_S": 0, "WORK_S": 0.5}


def restart_until_failing(app: Workload, caller: Workload, failures: int) -> None:
    for _attempt in range(5):
        app.restart()
        app.settled()
        sleep(6)
        if caller.failures() >= failures:
            return
    raise RuntimeError(f"five rollouts of {app.name} lost under {failures} requests")


def shell_hook(script: str) -> dict[str, object]:
    return {"lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", script]}}}}


@scenario(root=["prestop-failed"], about=["payments/checkout"], never=["crash-loop"], innocent=["reports/*"])
def hook_binary_missing() -> None:
    """The hook wants bash, which the image lacks, so SIGTERM comes at once."""
    decoys.crash_looping("reports", "nightly-export")
    hook = {"preStop": {"exec": {"command": ["/bin/bash", "-c", "sleep 10"]}}}
    app = serve("payments", "checkout", port=8443, env=ABRUPT, container={"lifecycle": hook}, strategy=SURGE_FIRST)
    visitors = visit(app, METHOD="POST", RATE=6)
    stays_healthy(visitors)
    restart_until_failing(app, visitors, 10)


@scenario(root=["prestop-failed"], about=["media/thumbs"], innocent=["media/transcoder"], audit_log=True)
def hook_port_closed() -> None:
    """The hook calls an admin port that nothing listens on."""
    decoys.long_hook("media", "transcoder")
    hook = {"preStop": {"httpGet": {"path": "/drain", "port": 9901}}}
    app = serve("media", "thumbs", port=3000, replicas=3, env=ABRUPT, container={"lifecycle": hook})
    visitors = visit(app, "traefik-common", RATE=6)
    stays_healthy(visitors)
    restart_until_failing(app, visitors, 6)


@scenario(
    root=["sigterm-ignored", "rollout-drops-capacity"],
    about=["crm/contacts"],
    also=["sigterm-ignored", "rollout-drops-capacity"],
    never=["container-kill-failed", "prestop-exceeds-grace"],
    innocent=["crm/importer"],
    termination={"grace_seconds": 25, "finalizers": []},
    audit_log=True,
)
def shell_swallows_sigterm() -> None:
    """A shell is PID 1 and passes no signal on, so Recreate waits out the whole grace period."""
    decoys.unpullable("crm", "importer")
    wrapper = {"command": ["/bin/sh", "-c", "python3 -u /app/server.py; echo stopped"], "lifecycle": None}
    pod = {"terminationGracePeriodSeconds": 25}
    app = serve("crm", "contacts", port=5000, container=wrapper, pod=pod, strategy=RECREATE)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release()
    app.settled()
    visitors.fails(60)


@scenario(root=["sigterm-ignored"], about=["docs/pdf-render"], never=["shutdown-before-drain"], innocent=["wiki/*"])
def killed_at_deadline() -> None:
    """The process is still finishing long requests when its eight seconds of grace end."""
    neighbour = serve("wiki", "pages")
    env, pod = {"WORK_S": 14, "DRAIN_S": 60}, {"terminationGracePeriodSeconds": 8}
    app = serve("docs", "pdf-render", env=env, pod=pod, container={"lifecycle": None}, strategy=SURGE_FIRST)
    visitors = visit(app, METHOD="POST", RATE=2, TIMEOUT_S=40)
    stays_healthy(visitors, seconds=22)
    neighbour.release()
    app.release()
    app.settled()
    visitors.fails(8, then=10)


@scenario(
    root=["prestop-exceeds-grace"],
    about=["risk/scoring"],
    never=["finalizer-stuck", "container-kill-failed", "keepalive-race", "connection-skew"],
    innocent=["batch/*"],
    termination={"grace_seconds": 12, "prestop_seconds": 45, "finalizers": []},
)
def hook_eats_grace() -> None:
    """The app needs six seconds after SIGTERM to finish work on its lasting connections. The hook leaves it two."""
    decoys.failed_job("batch", "ledger-upload")
    env, pod = {"WORK_S": 5, "DRAIN_S": 6}, {"terminationGracePeriodSeconds": 12}
    app = serve("risk", "scoring", port=9000, env=env, pod=pod, container=shell_hook("sleep 45"), strategy=SURGE_FIRST)
    caller = call(app, "risk/underwriter", KEEP_ALIVE=30, RATE=0.9, JITTER=1, TIMEOUT_S=15, METHOD="POST")
    stays_healthy(caller)
    app.release()
    app.settled()
    caller.fails(5)


@scenario(
    root=["prestop-exceeds-grace"],
    about=["chat/presence"],
    never=["finalizer-stuck", "container-kill-failed"],
    innocent=["ml/*"],
    termination={"grace_seconds": 20, "prestop_seconds": 120, "finalizers": []},
)
def hook_delays_statefulset() -> None:
    """The only replica cannot be replaced until its two-minute hook is cut off."""
    decoys.unplaceable("ml", "trainer")
    pod, hook = {"terminationGracePeriodSeconds": 20}, shell_hook("echo draining; sleep 2m")
    app = serve("chat", "presence", kind="StatefulSet", replicas=1, port=4000, pod=pod, container=hook)
    visitors = visit(app)
    stays_healthy(visitors)
    app.release()
    visitors.fails(60, then=0)
    app.settled()
    sleep(8)


@scenario(root=["shutdown-before-drain"], about=["travel/fares"], never=["application-error"], innocent=["ops/*"])
def abrupt_exit_behind_traefik() -> None:
    """No hook and no drain: each old pod takes its open requests with it."""
    decoys.stuck_pod("ops", "debug-shell")
    app = serve("travel", "fares", port=7070, service_port=8000, replicas=3, env=ABRUPT, container={"lifecycle": None})
    visitors = visit(app, "traefik-json", RATE=6)
    stays_healthy(visitors)
    restart_until_failing(app, visitors, 8)


@scenario(
    root=["finalizer-stuck"],
    about=["ledger/journal", "ledger/snapshot-operator"],
    never=["container-kill-failed", "prestop-exceeds-grace", "scaled-to-zero"],
    innocent=["staging/*"],
    termination={"grace_seconds": 30, "prestop_seconds": 4, "finalizers": ["snapshots.example.com/final-backup"]},
)
def finalizer_blocks_ordinal() -> None:
    """A StatefulSet cannot replace its pod while the old object is held for an operator that crashes."""
    decoys.unpullable("staging", "preview")
    start("ledger", "snapshot-operator", replicas=1, env={"REQUIRED_ENV": "BUCKET"})
    app = serve("ledger", "journal", kind="StatefulSet", replicas=1, port=7000)
    visitors = visit(app)
    held = json.dumps({"metadata": {"finalizers": ["snapshots.example.com/final-backup"]}})
    app.kubectl("patch", "pod", "journal-0", "--field-manager=snapshot-operator", "-p", held)
    stays_healthy(visitors)
    app.release()
    visitors.fails(20, then=65)
