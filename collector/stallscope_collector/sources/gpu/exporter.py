"""The base class of the sources that scrape a GPU vendor's Prometheus exporter."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, ClassVar

import msgspec
from prometheus_client.samples import Sample

from stallscope_collector.machine import Machine, http_pages
from stallscope_collector.sources import (
    AbsentError,
    Readings,
    SharedState,
    SourceError,
    Unparsable,
    Unreadable,
    exposition,
)
from stallscope_collector.sources.gpu.cached_readings import OLDEST_MS
from stallscope_collector.sources.gpu.providers import GpuCache
from stallscope_collector.sources.page_options import PageOptions

_SLURM_JOB = re.compile(r"(\d{1,12})(\.\w+)?", re.ASCII)


class ExporterOptions(PageOptions, frozen=True):
    period_s: Annotated[int, msgspec.Meta(ge=1, le=60)] = 5


class GpuExporter(GpuCache):
    Options = ExporterOptions
    program: ClassVar[str]
    default_url: ClassVar[str]
    line: ClassVar[re.Pattern[str]]
    """Matches the lines that are about GPUs. Any change in them shows a refresh."""

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._url = findings.options[self.name].url
        self.period_s = findings.options[self.name].period_s
        self._lines: int | None = None
        self._changed_ms = 0
        self._was_seen = False
        self._unreadable: list[Unreadable] = []

    @abstractmethod
    def has_hardware(self, machine: Machine) -> bool: ...

    @abstractmethod
    def wanted(self, name: str) -> bool:
        """Whether a metric is used."""

    @abstractmethod
    def refreshed(self, machine: Machine, samples: list[Sample], now_ms: int, tick: int) -> Readings:
        """Store the GPUs of a page that has changed."""

    def sample(self, machine: Machine, tick: int) -> Readings:
        lines = sorted(filter(self.line.match, map(str.strip, self._fetch(machine).split("\n"))))
        now_ms = machine.monotonic_ms()
        if (digest := hash(tuple(lines))) != self._lines:
            self._lines, self._changed_ms = digest, now_ms
            page = exposition.parse("\n".join(lines), lambda line: self.wanted(re.split(r"[{\s]", line, maxsplit=1)[0]))
            readings = list(self.refreshed(machine, page.samples, now_ms, tick))
            self._unreadable = [reading for reading in readings if isinstance(reading, Unreadable)]
            yield Unparsable(page.damaged_lines)
            yield from readings
        yield from self._unreadable
        if not lines:
            problem = f"{self._url or self.default_url} has no GPU metrics: check {self.program}'s log, or set `url`"
            raise SourceError(problem) if self._url else AbsentError(problem)
        self._was_seen = True
        if now_ms - self._changed_ms > OLDEST_MS:
            yield Unreadable(
                f"fresh values: none changed in {OLDEST_MS // 1000} s (let {self.program} refresh more often)"
            )

    def _fetch(self, machine: Machine) -> str:
        if not (self._url or self.has_hardware(machine)):
            raise AbsentError(f"no GPU driver for {self.program} is loaded, and no `url` is set")
        try:
            return http_pages.fetch(machine, self._url or self.default_url)
        except OSError as error:
            problem = f"{self.program} does not answer ({error.strerror}): start it, or set `url`"
            # It is optional, until it has been asked for or seen.
            raise (SourceError if self._url or self._was_seen else AbsentError)(problem) from error


def slurm_workloads(jobs: Iterable[str]) -> set[str]:
    return {f"/slurm/job_{match[1]}" for job in jobs if (match := _SLURM_JOB.fullmatch(job))}
