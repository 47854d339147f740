"""The base classes and shared state of sources. Any module below that sets `SOURCE` runs on every node."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from stallscope_collector.machine import Machine
from stallscope_collector.schema import Row
from stallscope_collector.tables.file_systems import Mount
from stallscope_collector.tables.gpu import Gpu


class Stage(IntEnum):
    """The order within a tick. A stage waits briefly for the one before it, and only a moment for `INDEPENDENT`."""

    INDEPENDENT = 0
    DRIVERS = 1
    GPUS = 2
    HOLDERS = 3
    WORKLOADS = 4


class AbsentError(Exception):
    """There is nothing of this kind on the node, which is not an error."""


class SourceError(Exception):
    """The source failed, for a known reason."""


class Unreadable(NamedTuple):
    """Yielded beside rows: something that the source cannot read, and why."""

    detail: str


class Unparsable(NamedTuple):
    """Yielded beside rows: how many readings could not be parsed. They are counted in `source_health`."""

    readings: int


Reading = Row | Unreadable | Unparsable
Readings = Iterator[Reading]
AsyncReadings = AsyncIterator[Reading]
Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]


class SourceOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The table `[agent.sources.NAME]`. It is recorded, so it may name a file of credentials but never hold one."""

    enabled: bool = True


class GpuProcess(NamedTuple):
    """Columns of `gpu_holder`."""

    pid: int
    mig_instance: int | None = None
    memory_used_mib: int | None = None
    sharing: str | None = None
    card_share_permille: int | None = None
    own_utilisation_pct: int | None = None
    own_memory_utilisation_pct: int | None = None
    own_sm_active_permille: int | None = None
    own_tensor_active_permille: int | None = None
    own_dram_active_permille: int | None = None
    own_activity_age_ms: int | None = None

    def without_readings(self) -> "GpuProcess":
        return GpuProcess(self.pid, self.mig_instance, None, self.sharing, self.card_share_permille)


class GpuProcesses(NamedTuple):
    tick: int
    processes: list[GpuProcess]


@dataclass
class Workload:
    """One job's processes on this node."""

    name: str
    cgroups: dict[str, str]
    """The job's own folder for each cgroup v1 controller, and for version 2 under the empty name."""
    gpu_pids: set[int] = field(default_factory=set)


class WaitingJob(NamedTuple):
    """A workload whose GPUs wait. Costly sources read only these."""

    workload: Workload
    pids: list[int]
    """All its processes, in order."""
    since: int
    """The tick at which the waiting began, or at which it turned into a full stop."""
    waits_now: bool
    """It waited in this very second, and not only in the last few."""
    has_worked: bool
    """Its GPUs were seen at work earlier, so it is not just starting."""


@dataclass
class SharedState:
    """What earlier stages leave for later ones. Sources run in threads, so values are replaced and never edited."""

    options: Mapping[str, Any] = field(default_factory=dict)
    """Each source's `Options`, by its name."""
    bookmarks: Mapping[str, str] = field(default_factory=dict)
    """The `bookmark` of each source's last event from before the agent started."""
    devices: dict[str, "Source"] = field(default_factory=dict)
    gpu_by_pci: dict[str, str] = field(default_factory=dict)
    """Each GPU's UUID, by its lower-case PCI address `dddd:bb:dd.f`."""
    gpu_processes: dict[str, GpuProcesses] = field(default_factory=dict)
    workloads: list[Workload] = field(default_factory=list)
    waiting_jobs: dict[int, list[WaitingJob]] = field(default_factory=dict)
    """By tick. A slow source is replayed in the tick in which it ended, and must find what it saw when it began."""
    gpu_rows: dict[str | None, tuple[int, Gpu]] = field(default_factory=dict)
    """Each GPU's latest row and its tick, by UUID."""
    timed_file_systems: dict[str | None, int] = field(default_factory=dict)
    """The latest tick at which each file system's latency was read, by its name."""

    def remember(self, rows: Iterable[Row], tick: int) -> None:
        """Keep what other sources need to know of one source's rows."""
        for row in rows:
            if isinstance(row, Gpu):
                self.gpu_rows[row.gpu] = tick, row
            elif isinstance(row, Mount) and row.wait_ms is not None:
                self.timed_file_systems[row.file_system] = tick


class Source(ABC):
    name: str
    stage: ClassVar[Stage] = Stage.INDEPENDENT
    Options: ClassVar[type[SourceOptions]] = SourceOptions
    period_s: int = 1
    patience_s: int = 3
    """A call that takes longer is reported as blocked."""

    def __init__(self, findings: SharedState) -> None:
        self.findings = findings

    @abstractmethod
    def sample(self, machine: Machine, tick: int) -> Readings:
        """Read the machine for the Unix second `tick`. It may block, and rows yielded before an error are kept."""


class Poller(Source):
    """A source that only waits for the network. It runs on the event loop, so that one agent can have thousands."""

    period_s = 10

    @abstractmethod
    def poll(self, machine: Machine, tick: int) -> AsyncReadings:
        """Like `sample`, but it must never block."""

    async def close(self) -> None:
        """End any session with the target."""

    def sample(self, machine: Machine, tick: int) -> Readings:
        raise TypeError("a poller is polled")


class Interval:
    """Due at once, and then in each new period of the shared clock, so that a replay reads what was recorded."""

    def __init__(self, seconds: int, offset_s: int = 0) -> None:
        self._seconds = seconds
        self._offset_s = offset_s
        self._period: int | None = None

    def due(self, tick: int) -> bool:
        previous, self._period = self._period, (tick + self._offset_s) // self._seconds
        return previous != self._period
