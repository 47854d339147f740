"""Traffic, latency, queueing and hangs of each NFS export."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.machine.free_space import FreeSpaceCalls
from stallscope_collector.sources import AbsentError, Readings, SharedState, Source, SourceError, Unparsable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.storage import mounts, mountstats
from stallscope_collector.sources.storage.hang_detection import HangDetector, combined
from stallscope_collector.sources.storage.mountstats import NfsMount
from stallscope_collector.tables.file_systems import Mount

COLUMNS = (
    *("interval_ms", "operations", "read_kib", "written_kib"),
    *("wait_ms", "queue_ms", "retransmits", "in_flight", "hung"),
)


class Nfs(Source):
    name = "nfs"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()
        self._waits = HangDetector()
        self._free_space = FreeSpaceCalls()
        self._connections: dict[Hashable, _Connection] = {}
        self._pinged: set[Hashable] = set()
        self._identities: dict[Hashable, tuple[str, str] | None] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        process, found, damaged = _read(machine)
        yield Unparsable(damaged)
        self._counters.begin_round(machine.monotonic_ms())
        self._waits.begin_round(machine.monotonic_ms())
        self._connections = {each.key: self._connections.get(each.key) or _Connection() for each in found}
        self._pinged = set()
        for name, distinct in self._by_export(machine, process, found).items():
            yield Mount(
                file_system=name,
                fs_type=distinct[0].fs_type,
                mount_point=distinct[0].point,
                server=name.partition(":/")[0],
                **combined([self._measure(machine, each) for each in distinct], *COLUMNS),
            )

    def _by_export(self, machine: Machine, process: str, found: list[NfsMount]) -> dict[str, list[NfsMount]]:
        """Mounts of one device repeat its counters, each read an instant later. Only mountinfo tells the device."""
        if self._identities.keys() != {each.key for each in found}:
            known = _identities(mounts.of_process(machine, process))
            self._identities = {each.key: known.get(each.key) for each in found}
        exports = defaultdict[str, dict[Hashable, NfsMount]](dict)
        for each in sorted(found, key=lambda each: (len(each.source), len(each.point))):
            traffic = each.levels.get("read_kib"), each.levels.get("written_kib"), each.levels.get("replies")
            name, device = self._identities[each.key] or (each.source, traffic)
            exports[name].setdefault(device, each)
        return {name: list(distinct.values()) for name, distinct in exports.items()}

    def _measure(self, machine: Machine, mount: NfsMount) -> dict[str, int | None]:
        values = self._counters.increases(mount.key, mount.levels)
        sent, completed = values.get("transmissions"), values.get("operations")
        if sent is not None and completed is not None:
            values["retransmits"] = max(0, sent - completed)
        connection = self._connections[mount.key]
        in_flight = connection.in_flight(mount.levels.get("unanswered"), values)
        if in_flight is not None:
            if connection.silent:
                self._ping(machine, mount)
            values |= {"in_flight": in_flight, "hung": int(self._waits.too_long(mount.key, waiting=connection.silent))}
        return values

    def _ping(self, machine: Machine, mount: NfsMount) -> None:
        """Once for each connection, which hundreds of mounts may share. They then repeat its count of replies."""
        if (connection := (mount.source.partition(":/")[0], mount.levels.get("replies"))) not in self._pinged:
            self._pinged.add(connection)
            self._free_space.ping(machine, mount.point)


class _Connection:
    """Estimates the requests in flight on one connection to an NFS server.

    Sends minus replies also counts every message that was ever lost, or that needed no reply. So the lowest difference
    seen is taken as zero. A server that seems silent is pinged: if it answers, the difference was not requests.
    """

    def __init__(self) -> None:
        self._lost: int | None = None
        self.silent = False

    def in_flight(self, unanswered: int | None, increases: dict[str, int | None]) -> int | None:
        replies = increases.get("replies")
        if unanswered is None:
            return None
        if self._lost is None or (replies is None and not self.silent) or (replies and self.silent):
            self._lost = unanswered
        self._lost = min(self._lost + (increases.get("retransmits") or 0), unanswered)
        self.silent = unanswered > self._lost and not replies
        return None if replies is None else unanswered - self._lost


def _read(machine: Machine) -> tuple[str, list[NfsMount], int]:
    for process in mounts.PROCESSES:
        found, damaged = mountstats.parse(read_optional(machine, f"/proc/{process}/mountstats"))
        if found:
            return process, found, damaged
    if mounts.of_node(machine, mounts.NFS):
        raise SourceError("NFS is mounted, but /proc/1/mountstats cannot be read: grant CAP_DAC_READ_SEARCH")
    raise AbsentError("no NFS file system is mounted")


def _identities(table: mounts.MountTable) -> dict[Hashable, tuple[str, str]]:
    """Each mount's name and device. Both files list mounts in the same order."""
    one_per_device, seen = table.file_systems(mounts.NFS), Counter[tuple[str, str]]()
    identities: dict[Hashable, tuple[str, str]] = {}
    for each in table.mounts:
        if each.fs_type in mounts.NFS:
            place = each.source, each.point
            identities[*place, seen[place]] = one_per_device[each.device].name, each.device
            seen[place] += 1
    return identities


SOURCE = Nfs
