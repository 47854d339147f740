"""Finds RDMA ports. Each becomes a source of its own, so that one that blocks or fails does not affect the others."""

from fnmatch import fnmatchcase

from stallscope_collector.machine import Machine, entries_optional
from stallscope_collector.sources import AbsentError, Interval, Readings, SharedState, Source, SourceOptions
from stallscope_collector.sources.network.rdma_port import DEVICES, RdmaPortCounters
from stallscope_collector.sources.network.summed_counters import count


class RdmaOptions(SourceOptions, frozen=True, kw_only=True):
    exclude: tuple[str, ...] = ()
    """Devices or ports that are never read, such as `mlx5_2`, `mlx4_0/2` or `mlx5_1?`."""


class Rdma(Source):
    name = "rdma"
    Options = RdmaOptions

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._search_due = Interval(30)
        self._ports: list[tuple[str, int]] = []

    def sample(self, machine: Machine, tick: int) -> Readings:
        if self._search_due.due(tick):
            self._ports = [
                (device, port)
                for device in entries_optional(machine, DEVICES)
                for name in entries_optional(machine, f"{DEVICES}/{device}/ports")
                if (port := count(name)) is not None and not self._is_excluded(device, port)
            ]
        if not self._ports:
            raise AbsentError(f"no InfiniBand, RoCE or EFA port in {DEVICES} that is not excluded")
        for device, port in self._ports:
            name = f"{self.name}/{device}/{port}"
            if name not in self.findings.devices:
                self.findings.devices[name] = RdmaPortCounters(self.findings, name, device, port)
        return iter(())

    def _is_excluded(self, device: str, port: int) -> bool:
        patterns = self.findings.options[self.name].exclude
        return any(fnmatchcase(name, pattern) for name in (device, f"{device}/{port}") for pattern in patterns)


SOURCE = Rdma
