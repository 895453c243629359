"""What follows from the tables, worked out once and shared by the rules."""

from collections import defaultdict
from functools import cached_property

from kpost.facts.calls import Calls
from kpost.facts.cluster import Cluster
from kpost.facts.failures import Failure, by_service, find_failures
from kpost.facts.services import Services
from kpost.facts.workloads import Workload
from kpost.tables import Tables
from kpost.terms import Subject


class Facts:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.now = tables.now
        self.cluster = Cluster(tables)
        self.services = Services(self.cluster)
        self.calls = Calls(self.cluster, self.services)

    @cached_property
    def failures(self) -> list[Failure]:
        return find_failures(self.calls)

    def failures_to(self, service: Subject) -> list[Failure]:
        return self._failures_to.get(service, [])

    def failures_at(self, workload: Workload) -> list[Failure]:
        """Failed requests to any Service of the workload."""
        return self._failures_at.get(workload, [])

    def failures_from(self, workload: Workload) -> list[Failure]:
        return self._failures_from.get(workload, [])

    @cached_property
    def _failures_to(self) -> dict[Subject | None, list[Failure]]:
        return by_service(self.failures)

    @cached_property
    def _failures_at(self) -> dict[Workload, list[Failure]]:
        index = defaultdict(list)
        for service, failures in self._failures_to.items():
            for workload in self.services.workloads(service):
                index[workload] += failures
        return index

    @cached_property
    def _failures_from(self) -> dict[Workload | None, list[Failure]]:
        index = defaultdict(list)
        for failure in self.failures:
            if failure.source == "caller":
                index[failure.caller].append(failure)
        return index
