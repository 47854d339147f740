"""Reads processes and their parents from /proc. Command lines and environments are not read."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stallscope_collector.machine import Machine, read_optional

MS_PER_CLOCK_TICK = 10  # USER_HZ is 100 on every architecture that has GPUs.
LAUNCHERS = {"pt_elastic", "torchrun", "deepspeed", "accelerate", "mpirun", "mpiexec", "orted", "prted", "prterun"}
MOST_ANCESTORS = 64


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


def root_process(machine: Machine, pid: int, gpu_pids: Collection[int]) -> int:
    """The process that identifies a job that has no scheduler: the launcher of its ranks, or else itself."""
    ancestors = dict(_ancestors(machine, pid))
    roots = [member for member, stat in ancestors.items() if member in gpu_pids or stat.name in LAUNCHERS]
    if not roots:
        return pid
    root = roots[-1]
    parent = ancestors[root].parent
    if parent in ancestors and ancestors[parent].name == ancestors[root].name:
        # A program that starts a copy of itself for each GPU.
        siblings = (read_stat(machine, other) for other in gpu_pids if other != root)
        if any(sibling and sibling.parent == parent for sibling in siblings):
            return parent
    return root


def _ancestors(machine: Machine, pid: int) -> Iterator[tuple[int, Stat]]:
    for _ in range(MOST_ANCESTORS):
        if not (stat := read_stat(machine, pid)):
            return
        yield pid, stat
        pid = stat.parent


class ProcessTree:
    """Who descends from whom. Only processes that are new since the last refresh are read."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def refresh(self, machine: Machine) -> None:
        pids = {int(name) for name in machine.folders("/proc") if name.isdecimal()}
        new = {pid: stat.parent for pid in pids - self._parents.keys() if (stat := read_stat(machine, pid))}
        self._parents = {pid: parent for pid, parent in self._parents.items() if pid in pids} | new

    def descendants(self, root: int) -> set[int]:
        """With the root itself."""
        children = defaultdict(list)
        for pid, parent in self._parents.items():
            children[parent].append(pid)
        members = [root]
        for member in members:
            members += children.pop(member, [])
        return set(members)
