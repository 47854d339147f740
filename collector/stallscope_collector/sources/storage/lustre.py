"""Each Lustre file system and each of its targets, as this client sees them."""

from collections import defaultdict

from stallscope_collector.machine import Machine
from stallscope_collector.sources import (
    AbsentError,
    Interval,
    Readings,
    SharedState,
    Source,
    SourceError,
    SourceOptions,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.counters import Counters, Levels
from stallscope_collector.sources.storage import lustre_parameters, mounts
from stallscope_collector.sources.storage.hang_detection import HangDetector, any_hung, combined
from stallscope_collector.sources.storage.lustre_parameters import LustreDevice, LustreStat, Parameters, import_value
from stallscope_collector.sources.values import integer
from stallscope_collector.tables.file_systems import Mount, MountTarget

TARGETS_PER_S = 64
LONGEST_PAUSE_S = 10
LCTL_PAUSE_S = 5
REFUSED_PAUSE_S = 30  # Each refusal by sudo is logged, and may be mailed.
CONNECTED = ("FULL", "IDLE")
CONNECTING = ("NEW", "CONNECTING")  # As an idle connection briefly is when it is needed again.
DISCONNECTED = ("CLOSED", "DISCONN", "EVICTED", "RECOVER", "REPLAY", "REPLAY_LOCKS", "REPLAY_WAIT")
KEEP_ALIVE_CALLS = ("obd_ping", "ost_connect", "ost_disconnect", "mds_connect", "mds_disconnect")
NOT_REQUESTS = ("openclosetime", "opencount", "inode_permission", "alloc_inode", "getxattr_hits")
COUNTS = ("interval_ms", "operations", "wait_ms")
TRAFFIC = ("read_kib", "written_kib")
FIX = "mount /sys/kernel/debug, and grant the agent CAP_DAC_READ_SEARCH or run it as root"

Values = dict[str, int | None]


class LustreOptions(SourceOptions, frozen=True):
    lctl: tuple[str, ...] = ()
    """How to run `lctl`, for an agent that may not read debugfs itself."""


class Lustre(Source):
    name = "lustre"
    Options = LustreOptions
    patience_s = 15

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()
        self._waits = HangDetector()
        self._full_scan_due = Interval(30)
        self._mounted: dict[str, mounts.Mounted] = {}
        self._pause_s = 1
        self._read_at = 0
        self._unreadable: list[Unreadable] = []
        self._failure: str | None = None

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not 0 <= tick - self._read_at < self._pause_s:
            self._failure = None
            try:
                yield from self._sample(machine, tick)
            except (SourceError, OSError) as error:
                self._read_at, self._pause_s, self._failure = tick, REFUSED_PAUSE_S, str(error)
        if self._failure:
            raise SourceError(self._failure)
        yield from self._unreadable

    def _sample(self, machine: Machine, tick: int) -> Readings:
        if full_scan := self._full_scan_due.due(tick):
            found = mounts.of_node(machine, ["lustre"])
            self._mounted = {name: each for name, each in found.items() if ":/" in each.source}
        parameters = self._read(machine)
        self._read_at, self._unreadable = tick, []
        self._counters.begin_round(machine.monotonic_ms())
        self._waits.begin_round(machine.monotonic_ms())
        parts = defaultdict[str, dict[str | None, list[Values]]](lambda: defaultdict(list))
        for device, texts in parameters.items():
            if "deactive" not in (import_value(texts.get("import", ""), "import_flags") or ""):
                values, damaged = self._measure(device, texts)
                parts[device.file_system][device.target].append(values)
                yield Unparsable(damaged)
        for name, targets in parts.items():
            whole = targets.pop(None, [])
            yield self._mount(name, whole, [each for instances in targets.values() for each in instances])
            for target, instances in targets.items():
                values = combined(instances, *COUNTS, "in_flight", "hung")
                hung = values.pop("hung")
                if full_scan or hung or values["operations"] or values["in_flight"]:
                    healthy = None if hung is None else 1 - hung
                    yield MountTarget(file_system=name, target=target, healthy=healthy, **values)
        if not any(device.target and texts.get("stats") for device, texts in parameters.items()):
            self._unreadable = [Unreadable(f"the latency of Lustre's targets ({FIX})")]

    def _read(self, machine: Machine) -> Parameters:
        lctl = self.findings.options[self.name].lctl
        parameters = {} if lctl and self._mounted else lustre_parameters.from_files(machine)
        pause_s = min(1 + len(parameters) // TARGETS_PER_S, LONGEST_PAUSE_S)
        if not parameters and not self._mounted:
            raise AbsentError("no Lustre file system is mounted")
        if not parameters:
            try:
                parameters, pause_s = lustre_parameters.from_lctl(machine, lctl or ["lctl"]), LCTL_PAUSE_S
            except FileNotFoundError:
                parameters = {}
        if not parameters:
            raise SourceError(f"Lustre is mounted, but its counters cannot be read: {FIX}")
        self._pause_s = pause_s
        return parameters

    def _measure(self, device: LustreDevice, texts: dict[str, str]) -> tuple[Values, int]:
        stats, damaged = lustre_parameters.parse_stats(texts.get("stats", ""))
        # A damaged row cannot be told from one that is left out for being 0.
        levels = _levels(stats, of_target=bool(device.target)) if texts.get("stats") and not damaged else {}
        values = self._counters.increases(device, levels)
        if connection := texts.get("import"):
            state, in_flight = import_value(connection, "state"), integer(import_value(connection, "inflight"))
            known = state in (*CONNECTED, *CONNECTING, *DISCONNECTED)
            waiting = state in CONNECTING or bool(in_flight and values.get("operations") == 0)
            hung = self._waits.too_long(device, waiting=waiting) or state in DISCONNECTED
            undecided = bool(in_flight) and not levels and not hung  # Only the counters tell whether requests complete.
            values |= {"in_flight": in_flight, "hung": int(hung) if known and not undecided else None}
            damaged += (not known) + (in_flight is None)
        return values, damaged

    def _mount(self, name: str, whole: list[Values], targets: list[Values]) -> Mount:
        """The targets count real requests. The mount's own counters include hits in the cache."""
        counted = [each for each in targets if "operations" in each] or whole
        mounted = self._mounted.get(name)
        return Mount(
            file_system=name,
            fs_type="lustre",
            mount_point=mounted.point if mounted else None,
            server=mounted.source.rpartition(":/")[0] if mounted else None,
            **combined(counted, *COUNTS, *TRAFFIC),
            **combined(targets, "in_flight"),
            hung=any_hung(each.get("hung") for each in targets),
        )


def _levels(stats: dict[str, LustreStat], *, of_target: bool) -> Levels:
    traffic = {
        "read_kib": stats.get("read_bytes", LustreStat()).total // 1024,
        "written_kib": stats.get("write_bytes", LustreStat()).total // 1024,
    }
    if of_target:
        every, keep_alive = (
            stats.get("req_waittime", LustreStat()),
            [stats.get(name, LustreStat()) for name in KEEP_ALIVE_CALLS],
        )
        return traffic | {
            "operations": every.samples - sum(each.samples for each in keep_alive),
            "wait_ms": (every.total - sum(each.total for each in keep_alive)) // 1000,
        }
    calls = [stat for name, stat in stats.items() if name not in NOT_REQUESTS]
    timed = [stat for stat in calls if stat.unit.startswith("usec")]
    operations = sum(each.samples for each in timed or calls)
    return {
        **traffic,
        "operations": operations,
        "wait_ms": sum(each.total for each in timed) // 1000 if timed else None,
    }


SOURCE = Lustre
