"""The work that jobs themselves report. Nothing is read or contacted unless it is configured."""

from collections.abc import Iterator
from ipaddress import ip_network
from typing import Annotated

import msgspec

from stallscope_collector.machine import Machine, job_metrics, listening_ports
from stallscope_collector.sources import (
    AbsentError,
    Interval,
    Port,
    Readings,
    SharedState,
    Source,
    SourceOptions,
    Stage,
    Unreadable,
    Workload,
)
from stallscope_collector.sources.job import metrics_endpoints
from stallscope_collector.sources.job.metric_names import Unit
from stallscope_collector.sources.job.progress_meter import ProgressMeter

FIND_PORTS_S = 10


class ProgressOptions(SourceOptions, frozen=True, kw_only=True):
    folder: Annotated[str, msgspec.Meta(pattern="^/")] | None = None
    """Where jobs write `<job id>.prom`."""
    ports: tuple[Port, ...] = ()
    """`/metrics` is fetched from any of these on which a workload listens."""
    networks: tuple[str, ...] = ()
    """Addresses besides loopback at which it may be fetched, such as the pods' network."""
    counters: dict[str, Unit] = msgspec.field(default_factory=dict)
    """Further metrics that count work, each with its unit."""

    def __post_init__(self) -> None:
        for network in self.networks:
            ip_network(network)


class JobProgress(Source):
    """Gives each workload a reader, so that a slow one holds up no other. Readers are used again by later jobs."""

    name = "progress"
    stage = Stage.WORKLOADS
    Options = ProgressOptions

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._readers: list[ProgressReader] = []

    def sample(self, machine: Machine, tick: int) -> Readings:
        options = self.findings.options[self.name]
        if not (options.folder or options.ports):
            raise AbsentError("optional: set `folder` or `ports` in [agent.sources.progress]")
        unread = {workload.name: workload for workload in self.findings.workloads}
        for reader in self._readers:
            reader.workload = unread.pop(reader.workload.name, None) if reader.workload else None
        for workload in unread.values():
            free = next((reader for reader in self._readers if not reader.workload), None)
            (free or self._new_reader(options)).workload = workload
        return iter(())

    def _new_reader(self, options: ProgressOptions) -> "ProgressReader":
        reader = ProgressReader(self.findings, f"{self.name}/{len(self._readers)}", options)
        self._readers.append(reader)
        self.findings.devices[reader.name] = reader
        return reader


class ProgressReader(Source):
    patience_s = 10

    def __init__(self, findings: SharedState, name: str, options: ProgressOptions) -> None:
        super().__init__(findings)
        self.name = name
        self.workload: Workload | None = None
        self._options = options
        self._scrapers: dict[str, _Scraper] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not (workload := self.workload):
            self._scrapers = {}
            return iter(())
        self._scrapers = {workload.name: self._scrapers.get(workload.name) or _Scraper(workload.name, self._options)}
        return self._scrapers[workload.name].read(machine, workload, tick)


class _Scraper:
    """Reads one workload's metrics files and ports."""

    def __init__(self, workload: str, options: ProgressOptions) -> None:
        self._options = options
        self._meter = ProgressMeter(workload, options.counters)
        self._ports_due = Interval(FIND_PORTS_S)
        self._endpoints: dict[int, str] = {}
        self._unreachable: list[Unreadable] = []

    def read(self, machine: Machine, workload: Workload, tick: int) -> Readings:
        texts: dict[str, str] = {}
        if self._options.folder:
            yield from self._read_file(machine, workload, texts)
        if self._options.ports and self._ports_due.due(tick):
            self._endpoints = {}
            self._unreachable = list(self._find_endpoints(machine, workload))
        yield from self._unreachable
        for port, address in self._endpoints.items():
            try:
                texts[str(port)] = job_metrics.fetch_page(machine, address, port, self._meter.wanted)
            except OSError as error:
                yield Unreadable(f"the metrics of {workload.name} on port {port} ({error.strerror})")
        yield from self._meter.read(texts, machine.monotonic_ms())

    def _read_file(self, machine: Machine, workload: Workload, texts: dict[str, str]) -> Iterator[Unreadable]:
        if (user := metrics_endpoints.user(machine, workload)) is None:
            yield Unreadable("whose job it is (run in the host's PID namespace, and not under hidepid)")
            return
        for path in (f"{self._options.folder}/{name}" for name in metrics_endpoints.file_names(workload)):
            try:
                texts[path] = job_metrics.read_file(machine, path, user, self._meter.wanted)
            except FileNotFoundError:
                continue  # A job need not report.
            except OSError as error:
                yield Unreadable(f"{path} ({error.strerror})")

    def _find_endpoints(self, machine: Machine, workload: Workload) -> Iterator[Unreadable]:
        try:
            found = listening_ports.find(machine, metrics_endpoints.processes(machine, workload), self._options.ports)
        except PermissionError:
            yield Unreadable("a job's ports, which need CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
            return
        except FileNotFoundError:
            return  # It has just ended.
        for listener in found:
            if address := metrics_endpoints.address(listener, self._options.networks):
                self._endpoints.setdefault(listener.port, address)
            else:
                where = " or ".join(listener.addresses)
                yield Unreadable(
                    f"port {listener.port} of {workload.name} at {where} (it must listen within `networks`)"
                )


SOURCE = JobProgress
