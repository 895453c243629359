"""A Service sends to a port, a protocol or a port name that its pods do not serve."""

from collections.abc import Iterator

from kpost.citing import cite
from kpost.facts import Facts
from kpost.facts.failures import Failure
from kpost.facts.workloads import Template
from kpost.kube.objects import Service
from kpost.kube.objects.network import ServicePort
from kpost.path.claims import SETTLING, began, cite_claims, claim_values, end_of, mended, onset, predicted
from kpost.path.edits import last_edit, set_at
from kpost.path.flows import found_no_endpoint, ports_of, was_refused, went_unanswered
from kpost.path.near_miss import near_miss
from kpost.path.network import network
from kpost.path.sockets import Crew, PortGap, declares, split_by_port
from kpost.rules.rule import Fault, State, all_of, rule
from kpost.terms import Confidence
from kpost.timing import earliest


@rule("target-port-mismatch", needs=["services", "pods"])
def target_port_mismatch(facts: Facts) -> Iterator[Fault]:
    for service in facts.cluster.all(Service):
        workloads, failures = facts.services.workloads(service.subject), facts.failures_to(service.subject)
        # A headless Service translates no port.
        if not workloads or service.manifest or service.spec.cluster_ip == "None":
            continue
        ports = [p for p in service.spec.ports if failures or not all(declares(w.sample, p) for w in workloads)]
        faults = [fault for port in ports if (fault := _fault(facts, service, port, failures))]
        if faults and not near_miss(facts, service, search=False):
            yield max(faults, key=lambda fault: (sum(fault.failures.values()), fault.shows is not None))
        elif failures:
            yield from _since_mended(facts, service, failures)


def _fault(facts: Facts, service: Service, port: ServicePort, failures: list[Failure]) -> Fault | None:
    serving, strays = split_by_port(facts, service, port, [pod for pod in facts.services.pods(service) if pod.serving])
    crew, gap = next(((crew, gap) for crew, gap in strays if gap), (None, None))
    # Beside another workload that serves it, the selector is at fault. Beside an older revision, the port is.
    if crew is None or gap is None or any(other.workload is not crew.workload for other in serving):
        return None
    addresses = {ip for stray, _ in strays for pod in stray.pods for ip in pod.ips}
    fitting = [
        f for f in failures if port in ports_of(service, f) and _fits(facts, f, gap, crew, addresses, bool(serving))
    ]
    claims = predicted(facts, fitting, set_at(service, "ports"), service.slack)
    is_called = _is_called(facts, service, port)
    if not claims and (serving or declares(crew.template, port) or (gap.detail == "port" and not is_called)):
        return None
    index = service.spec.ports.index(port)
    field = "protocol" if gap.detail == "protocol" else "targetPort"
    is_plain = gap.proven or gap.detail != "port"
    confidence: Confidence = "likely" if claims or is_plain else "possible"
    if any(not went_unanswered(f) or gap.detail != "port" for f in claims) and not declares(crew.template, port):
        confidence = "confirmed"
    is_broken = bool(claims) or (is_plain and is_called and not _is_reached(facts, service, crew))
    return Fault(
        service.subject,
        [cite(service, f"spec/ports/{index}/{field}"), *gap.evidence, *cite_claims(claims)],
        confidence,
        "port" if gap.detail == "name" and _names_are_unknown(crew.template) else gap.detail,
        since=began(claims, set_at(service, "ports"), earliest(pod.metadata.creation_timestamp for pod in crew.pods)),
        slack=service.slack,
        values=claim_values(facts, claims)
        | {"workload": crew.workload.subject, "index": index, "port": port.port, "protocol": port.protocol}
        | {
            "target": port.target_port or port.port,
            "offered": gap.offered,
            "loopback": gap.loopback,
            "proof": gap.evidence,
        }
        | {"proven": gap.proven, "edit": last_edit(service, "ports"), "mended": False},
        shows="unavailable" if is_broken and not serving else None,
        failures=claims,
        produces=[(State.SERVICE_BROKEN, service.subject)] if is_broken else [],
    )


def _fits(facts: Facts, failure: Failure, gap: PortGap, crew: Crew, addresses: set[str], partly: bool) -> bool:
    if gap.detail != "port":
        return not partly and found_no_endpoint(failure)
    if failure.hits and addresses.isdisjoint(hit.address for hit in failure.hits):
        return False
    last = network(facts).arrivals.last_beside(failure, crew.pods) if not partly else None
    if last and failure.start and last > failure.start + SETTLING and not gap.proven:
        return False  # The pods went on taking this caller's requests, so they serve more than they declare.
    # A closed port refuses. It is silent only behind a policy, or to a client that retries until its deadline.
    return was_refused(failure) or failure.kind == "other" or (gap.proven and went_unanswered(failure))


def _is_called(facts: Facts, service: Service, port: ServicePort) -> bool:
    routes = facts.services.routes_to(service.subject)
    if port.node_port or any(route.port in (port.port, port.name) for route in routes):
        return True
    return any(call.port in (None, port.port) for call in facts.calls.to(service.subject))


def _is_reached(facts: Facts, service: Service, crew: Crew) -> bool:
    """Whether the pods' logs, or a proxy's, show requests that the Service delivered as it is now."""
    written, tables = set_at(service, "ports"), facts.tables
    if written is None:
        return False
    addresses = [ip for pod in crew.pods for ip in pod.ips]
    logs = [log for pod in crew.pods for log in network(facts).arrivals.logs_of(pod)]
    served = tables.served.filter(tables.served["origin"].is_in(logs))
    proxied = tables.upstreams.filter(tables.upstreams["address"].is_in(addresses))
    only_way_in = len(facts.services.of(crew.workload)) == 1 == len(service.spec.ports)
    return only_way_in and any((rows["last"] > written + SETTLING).any() for rows in (served, proxied))


def _since_mended(facts: Facts, service: Service, failures: list[Failure]) -> Iterator[Fault]:
    """The ports are right now, and refusals ended when they were last written."""
    current = {port.target_port or port.port for port in service.spec.ports}
    current |= {port.port for endpoint in facts.services.endpoints(service)[:1] for port in endpoint.ports if port.port}
    edits = {f: edit for f in failures if was_refused(f) and (edit := mended(facts, service, "ports", f))}
    dialled = sorted({hit.port for failure in edits for hit in failure.hits if hit.port} - current)
    edit, claims = next(iter(edits.values()), None), all_of(edits)
    # Where the same manager owns the selector, only a proxy's log of the old port tells the two apart.
    if edit and (dialled or "selector" not in edit.fields):
        yield Fault(
            service.subject,
            [cite(service, "spec/ports"), edit.cite(), *cite_claims(claims)],
            "likely",
            "port",
            since=onset(claims),
            until=end_of(claims),
            values=claim_values(facts, claims) | {"edit": edit, "target": next(iter(dialled), None), "mended": True},
            failures=claims,
            produces=[(State.SERVICE_BROKEN, service.subject)],
        )


def _names_are_unknown(template: Template | None) -> bool:
    """Older kubectl prints no port names. All that shows then is that the target port leads to none of the ports."""
    ports = [port for container in template.spec.containers for port in container.ports] if template else []
    return bool(template and template.holder.partial) and not any(port.name for port in ports)
