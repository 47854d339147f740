"""Processes and their families, from /proc. Command lines and environments are never read."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stallscope_collector.machine import Machine, read_optional

MS_PER_CLOCK_TICK = 10  # USER_HZ is 100 on every architecture that has GPUs.
LAUNCHERS = {"pt_elastic", "torchrun", "deepspeed", "accelerate", "mpirun", "mpiexec", "orted", "prted", "prterun"}
DEEPEST_FAMILY = 64


class Stat(NamedTuple):
    name: str
    state: str
    parent: int
    major_faults: int
    cpu_ms: int
    started: int
    """In clock ticks since boot. It tells a process from an earlier one with the same id."""


def read_stat(machine: Machine, pid: int | str) -> Stat | None:
    """A thread is given as `PID/task/TID`."""
    # The name is the process's own choice, and may hold spaces and brackets.
    head, _, tail = read_optional(machine, f"/proc/{pid}/stat").rpartition(") ")
    fields = tail.split(maxsplit=20)
    try:
        cpu_ms = (int(fields[11]) + int(fields[12])) * MS_PER_CLOCK_TICK
        return Stat(head.partition("(")[2], fields[0], int(fields[1]), int(fields[9]), cpu_ms, int(fields[19]))
    except (IndexError, ValueError):
        return None


def family_head(machine: Machine, pid: int, gpu_pids: Collection[int]) -> int:
    """The process that stands for a job under no scheduler: the launcher of its ranks, or else itself."""
    line = dict(_lineage(machine, pid))
    heads = [member for member, stat in line.items() if member in gpu_pids or stat.name in LAUNCHERS]
    if not heads:
        return pid
    head = heads[-1]
    parent = line[head].parent
    if parent in line and line[parent].name == line[head].name:
        # A program that starts a copy of itself for each GPU.
        siblings = (read_stat(machine, other) for other in gpu_pids if other != head)
        if any(sibling and sibling.parent == parent for sibling in siblings):
            return parent
    return head


def _lineage(machine: Machine, pid: int) -> Iterator[tuple[int, Stat]]:
    for _ in range(DEEPEST_FAMILY):
        if not (stat := read_stat(machine, pid)):
            return
        yield pid, stat
        pid = stat.parent


class ProcessTree:
    """Who descends from whom. Only processes that are new since the last look are read."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def refresh(self, machine: Machine) -> None:
        pids = {int(name) for name in machine.folders("/proc") if name.isdecimal()}
        new = {pid: stat.parent for pid in pids - self._parents.keys() if (stat := read_stat(machine, pid))}
        self._parents = {pid: parent for pid, parent in self._parents.items() if pid in pids} | new

    def family(self, head: int) -> set[int]:
        children = defaultdict(list)
        for pid, parent in self._parents.items():
            children[parent].append(pid)
        members = [head]
        for member in members:
            members += children.pop(member, [])
        return set(members)
