"""A Service's selector also takes in pods that do not serve its port."""

from collections.abc import Iterator
from datetime import datetime

from kpost.citing import cite
from kpost.facts import Facts
from kpost.facts.failures import Failure
from kpost.kube.objects import Pod, Service
from kpost.kube.objects.network import ServicePort
from kpost.path.claims import Claims, began, cite_claims, claim_values, count_since, end_of
from kpost.path.edits import set_at
from kpost.path.flows import ports_of, was_refused
from kpost.path.near_miss import selector_for
from kpost.path.sockets import Crew, split_by_port
from kpost.rules.rule import Fault, State, rule
from kpost.timing import earliest, latest


@rule("selector-too-broad", needs=["services", "pods"])
def selector_too_broad(facts: Facts) -> Iterator[Fault]:
    for service in facts.cluster.all(Service):
        if len(facts.services.workloads(service.subject)) < 2 or service.manifest:
            continue
        # Pods without a named target port are left out of the slice, and do no harm.
        numeric = [port for port in service.spec.ports if not isinstance(port.target_port, str)]
        faults = [fault for port in numeric if (fault := _fault(facts, service, port))]
        if faults:
            yield max(faults, key=lambda fault: sum(fault.failures.values()))


def _fault(facts: Facts, service: Service, port: ServicePort) -> Fault | None:
    refusals = [f for f in facts.failures_to(service.subject) if was_refused(f) and port in ports_of(service, f)]
    hit = {hit.address for failure in refusals for hit in failure.hits}
    pods = [pod for pod in facts.services.pods(service) if pod.serving or hit.intersection(pod.ips)]
    serving, gaps = split_by_port(facts, service, port, pods)
    meant = {crew.workload for crew in serving}
    gaps = [(crew, gap) for crew, gap in gaps if crew.workload not in meant]
    strays = [pod for crew, _ in gaps for pod in crew.pods]
    if not serving or not strays:
        return None
    joined = earliest(pod.metadata.creation_timestamp for pod in strays)
    claims = _claims(refusals, strays, latest([joined, set_at(service, "selector")]))
    if not claims and not any(pod.serving for pod in strays):
        return None
    crew, gap = gaps[0]
    evidence = [cite(service, "spec/selector"), cite(crew.pods[0], "metadata/labels"), *(gap.evidence if gap else [])]
    evidence += [cite(e.holder, e.path) for e in facts.services.endpoints(service) if e.pod == crew.pods[0].name][:1]
    is_seen = any(failure.hits or failure.ongoing for failure in claims)
    return Fault(
        service.subject,
        evidence + cite_claims(claims),
        "confirmed" if is_seen else "likely" if claims else "possible",
        since=began(claims, joined, set_at(service, "selector")),
        until=None if any(pod.serving for pod in strays) else end_of(claims),
        values=claim_values(facts, claims) | _values(facts, service, port, serving, [crew for crew, _ in gaps]),
        failures=claims,
        produces=[(State.SERVICE_BROKEN, service.subject)] if claims else [],
    )


def _claims(refusals: list[Failure], strays: list[Pod], since: datetime | None) -> Claims:
    addresses = {ip for pod in strays for ip in pod.ips}
    counts = {
        failure: sum(hit.count for hit in failure.hits if hit.address in addresses)
        if failure.hits
        else count_since(failure, since) * any(pod.serving for pod in strays)
        for failure in refusals
    }
    return {failure: count for failure, count in counts.items() if count}


def _values(
    facts: Facts, service: Service, port: ServicePort, serving: list[Crew], strays: list[Crew]
) -> dict[str, object]:
    meant = max(serving, key=lambda crew: len(crew.pods)).workload
    selector = selector_for(facts, service, meant)
    taken = facts.cluster.labelled(service.namespace, selector)
    return {
        "workload": meant.subject,
        "strays": sorted({crew.workload.subject for crew in strays}),
        "stray_pods": [pod.name for crew in strays for pod in crew.pods],
        "pods": sum(len(crew.pods) for crew in serving + strays),
        "target": port.target_port or port.port,
        # None: no label of today's tells the two apart.
        "selector": selector if all(crew.workload not in taken for crew in strays) else None,
    }
