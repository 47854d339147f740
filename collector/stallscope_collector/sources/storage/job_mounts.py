"""Which file systems each workload uses, and which of those within its reach are not measured."""

from collections.abc import Iterator

from stallscope_collector.machine import Machine, open_files
from stallscope_collector.sources import Readings, SharedState, Source, Stage, Unreadable
from stallscope_collector.sources.host.membership import Membership
from stallscope_collector.sources.storage import mounts
from stallscope_collector.tables.file_systems import JobMount, UnmeasuredMount

REMEMBERED_S = 300  # Loaders have a file open only briefly.
PROCESSES_PER_ROUND = 32
MOST_UNMEASURED = 8
ON_LOCAL_DISKS = ("zfs", "overlay")
WITH_LATENCY = (*mounts.NFS, mounts.WEKA, "lustre")
FIRST_LATENCY_S = 60
OLDEST_LATENCY_S = 150  # WEKA's comes once a minute.


class JobMounts(Source):
    name = "job_mounts"
    stage = Stage.WORKLOADS
    period_s = 10

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._membership = Membership()
        self._seen: dict[tuple[str, str], tuple[int, mounts.Mounted]] = {}
        self._mounted_since: dict[str, int] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        workloads = {each.name: each for each in self.findings.workloads}
        on_node = _on_node(machine) if workloads else {}
        self._mounted_since = {each.name: self._mounted_since.get(each.name, tick) for each in on_node.values()}
        for name, pids in self._membership.pids(machine, workloads.values()).items():
            turn = _in_turn(pids, max(1, PROCESSES_PER_ROUND // len(workloads)), tick // self.period_s)
            # A job's launcher may be outside the container of its ranks. Ids are unique across namespaces.
            views = dict.fromkeys((turn[0], min(workloads[name].gpu_pids)))
            reachable = [mount for pid in views for mount in mounts.of_process(machine, pid).mounts]
            try:
                for mount in _used(machine, turn, reachable):
                    self._seen[name, on_node.get(mount.device, mount).name] = tick, mount
            except PermissionError:
                yield Unreadable("which file systems a job uses, which needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
            remote = mounts.one_per_device(each for each in reachable if each.is_remote)
            yield from self._unmeasured(
                name, {on_node.get(device, each).name: each for device, each in remote.items()}, tick
            )
        self._seen = {
            key: seen for key, seen in self._seen.items() if key[0] in workloads and tick - seen[0] < REMEMBERED_S
        }
        for (workload, file_system), (_, mount) in self._seen.items():
            yield JobMount(
                workload=workload,
                file_system=file_system,
                fs_type=mount.fs_type,
                mount_point=mount.point,
                has_counters=self._has_counters(file_system, mount, tick),
            )

    def _unmeasured(self, workload: str, remote: dict[str, mounts.Mounted], tick: int) -> Iterator[UnmeasuredMount]:
        """Those that the job uses come first."""
        names = [name for name, mount in remote.items() if self._has_counters(name, mount, tick) == 0]
        for name in sorted(names, key=lambda name: ((workload, name) not in self._seen, name))[:MOST_UNMEASURED]:
            mount = remote[name]
            yield UnmeasuredMount(workload=workload, file_system=name, fs_type=mount.fs_type, mount_point=mount.point)

    def _has_counters(self, name: str, mount: mounts.Mounted, tick: int) -> int | None:
        """It is unknown while a file system's own source may not have had its turn yet."""
        if mount.fs_type not in WITH_LATENCY:
            return int(not mount.is_remote and (mount.fs_type in ON_LOCAL_DISKS or mount.source.startswith("/dev/")))
        if tick - self.findings.timed_file_systems.get(name, 0) <= OLDEST_LATENCY_S:
            return 1
        return None if tick - self._mounted_since.get(name, 0) < FIRST_LATENCY_S else 0


def _on_node(machine: Machine) -> dict[str, mounts.Mounted]:
    """A container may see only a folder of a file system, under another name."""
    tables = [mounts.of_process(machine, process).file_systems() for process in reversed(mounts.PROCESSES)]
    return {device: mount for table in tables for device, mount in table.items()}


def _in_turn(pids: list[int], most: int, round_number: int) -> list[int]:
    start = round_number * most % len(pids)
    return (pids[start:] + pids[:start])[:most]


def _used(machine: Machine, pids: list[int], reachable: list[mounts.Mounted]) -> Iterator[mounts.Mounted]:
    """Raises PermissionError, at the end, if no process could be read."""
    by_id = {each.id: each for each in reachable}
    ids_by_point = {each.point: each.id for each in reachable}
    refusals = []
    for pid in pids:
        try:
            used = [by_id[each] for each in open_files.mount_ids(machine, pid, ids_by_point) if each in by_id]
        except PermissionError as refusal:
            refusals.append(refusal)
        except OSError:
            continue  # It has ended.
        else:
            yield from (each for each in used if each.fs_type not in mounts.NOT_STORAGE)
    if len(refusals) == len(pids):
        raise refusals[0]


SOURCE = JobMounts
