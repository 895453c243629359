"""python3 -m tests.lab ...

up [iptables|nftables]     run the cluster until this process is interrupted or terminated
exec COMMAND...            run a command on the bastion, with kubectl, KUBECONFIG and ssh set up
run SCENARIO COMMAND...    stage an incident on a new cluster, then run a command on the bastion
record FOLDER SCENARIO...  stage each incident, and save its dumps as NAME.tgz and its truth as NAME.json"""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.cluster import Cluster, bastion_env, in_hub
from tests.lab.objects import install_addons, install_kube_proxy_pods
from tests.lab.recorder import record_all
from tests.lab.scenarios import SCENARIOS

signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
match sys.argv[1:]:
    case ["up"] | ["up", "iptables" | "nftables"]:
        with Cluster(*sys.argv[2:]):
            install_addons()
            install_kube_proxy_pods()
            print(f"ready; stop with: kill {os.getpid()}", flush=True)
            signal.pause()
    case ["exec", *command] if command:
        os.execvpe("ip", in_hub(*command), bastion_env())
    case ["run", name, *command] if name in SCENARIOS and command:
        with Cluster(SCENARIOS[name].proxy_mode):
            install_addons()
            install_kube_proxy_pods()
            SCENARIOS[name].stage()
            sys.exit(subprocess.run(in_hub(*command), env=bastion_env()).returncode)
    case ["record", folder, *names] if names and set(names) <= set(SCENARIOS):
        sys.exit(0 if record_all([SCENARIOS[name] for name in names], Path(folder)) else 1)
    case _:
        sys.exit(f"{__doc__}\n\nscenarios: {', '.join(SCENARIOS)}")
