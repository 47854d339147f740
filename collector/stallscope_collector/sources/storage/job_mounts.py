"""Which file systems each workload uses."""

from collections.abc import Iterator

from stallscope_collector.machine import Machine, open_files
from stallscope_collector.sources import Readings, SharedState, Source, Stage, Unreadable
from stallscope_collector.sources.host.membership import Membership
from stallscope_collector.sources.storage import mounts
from stallscope_collector.tables.file_systems import JobMount

REMEMBERED_S = 300  # Loaders have a file open only briefly.
PROCESSES_PER_ROUND = 32
COUNTED = {*mounts.NFS, mounts.WEKA, "lustre", "gpfs", "zfs", "overlay"}


class JobMounts(Source):
    name = "job_mounts"
    stage = Stage.WORKLOADS
    period_s = 10

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._membership = Membership()
        self._seen: dict[tuple[str, str], tuple[int, mounts.Mounted]] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        workloads = {each.name: each for each in self.findings.workloads}
        on_node = _on_node(machine) if workloads else {}
        for name, pids in self._membership.pids(machine, workloads.values()).items():
            turn = _in_turn(pids, max(1, PROCESSES_PER_ROUND // len(workloads)), tick // self.period_s)
            try:
                for mount in _used(machine, turn, min(workloads[name].gpu_pids)):
                    self._seen[name, on_node.get(mount.device, mount).name] = tick, mount
            except PermissionError:
                yield Unreadable("which file systems a job uses, which needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
        self._seen = {
            key: seen for key, seen in self._seen.items() if key[0] in workloads and tick - seen[0] < REMEMBERED_S
        }
        for (workload, file_system), (_, mount) in self._seen.items():
            yield JobMount(
                workload=workload,
                file_system=file_system,
                fs_type=mount.fs_type,
                mount_point=mount.point,
                has_counters=int(mount.fs_type in COUNTED or mount.source.startswith("/dev/")),
            )


def _on_node(machine: Machine) -> dict[str, mounts.Mounted]:
    """A container may see only a folder of a file system, under another name."""
    tables = [mounts.of_process(machine, process).file_systems() for process in reversed(mounts.PROCESSES)]
    return {device: mount for table in tables for device, mount in table.items()}


def _in_turn(pids: list[int], most: int, round_number: int) -> list[int]:
    start = round_number * most % len(pids)
    return (pids[start:] + pids[:start])[:most]


def _used(machine: Machine, pids: list[int], gpu_pid: int) -> Iterator[mounts.Mounted]:
    """Raises PermissionError, at the end, if no process could be looked at."""
    # A job's launcher may be outside the container of its ranks. Ids are unique across namespaces.
    views = [mounts.of_process(machine, pid).mounts for pid in dict.fromkeys((pids[0], gpu_pid))]
    by_id = {each.id: each for view in views for each in view}
    ids_by_point = {each.point: each.id for view in views for each in view}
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
