"""An admission webhook refuses new pods, or cannot be reached and fails closed."""

import re
from collections import defaultdict
from collections.abc import Iterator

from kpost.citing import cite
from kpost.facts import Facts
from kpost.facts.workloads import Workload
from kpost.kube.objects import WebhookConfiguration
from kpost.rules.rule import Fault, State, rule
from kpost.rules.signs import Sign, gather, pods_down
from kpost.terms import Subject

_WEBHOOK = re.compile(r'failed calling (?:admission )?webhook "([^"]+)"|admission webhook "([^"]+)" denied')


@rule("admission-webhook-failing", needs=["events"])
def admission_webhook_failing(facts: Facts) -> Iterator[Fault]:
    refused: dict[str, list[tuple[Workload, Sign]]] = defaultdict(list)
    for workload, signs in gather(facts, reasons=["FailedCreate"], matching=_WEBHOOK.pattern).items():
        for sign in signs:
            if match := _WEBHOOK.search(sign.message):
                refused[match[1] or match[2]].append((workload, sign))
    for name, pairs in refused.items():
        workloads = list(dict.fromkeys(workload for workload, _ in pairs))
        fault = pods_down(facts, workloads[0], [sign for _, sign in pairs], webhook=name, index=None, backend=None)
        denied = "denied the request" in fault.values["message"]
        fault.values |= {"workloads": [workload.subject for workload in workloads], "denied": denied}
        fault.produces = [(State.PODS_DOWN, workload.subject) for workload in workloads]
        fault.subject = Subject("WebhookConfiguration", None, name)
        for configuration in facts.cluster.all(WebhookConfiguration):
            for index, hook in enumerate(configuration.webhooks):
                if hook.name == name:
                    service = hook.client_config.service
                    backend = Subject("Service", service.namespace, service.name) if service else None
                    fault.subject = configuration.subject
                    fault.values |= {"index": index, "backend": backend}
                    fault.evidence.append(cite(configuration, f"webhooks/{index}/failurePolicy"))
                    fault.helped_by = [(State.PODS_DOWN, w.subject) for w in facts.services.workloads(backend)]
        yield fault
