"""Finds the cgroup of a process's job, and that job's processes, in cgroup version 1, version 2 or both."""

import re
from collections.abc import Iterator
from contextlib import suppress

from stallscope_collector.machine import Machine, read_optional

MOUNT = "/sys/fs/cgroup"
VERSION_2 = ""
# With one of these in version 1, the mount is version 1's. A stray `net_cls` or `name=systemd` leaves it to version 2.
MAIN_CONTROLLERS = {"cpu", "memory"}

# In order of precedence: Slurm may run inside a pod, and a pod holds containers.
JOB_ROOTS = [
    re.compile(r".*slurm[^/]*/(uid_\d+/)?(job_\d+|s[0-9A-HJKMNP-TV-Z]{13})(?=/|$)"),
    re.compile(r".*pod[0-9a-f]{8}([-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}[^/]*"),
    re.compile(r".*[0-9a-f]{64}[^/]*"),
]


def job_roots(cgroups: dict[str, str]) -> dict[str, str]:
    """The cgroup of a process's whole Slurm job, pod or container, in each hierarchy in which the job has one."""
    for pattern in JOB_ROOTS:
        if roots := {hierarchy: match[0] for hierarchy, cgroup in cgroups.items() if (match := pattern.match(cgroup))}:
            return roots
    return {}


def memberships(machine: Machine, pid: int) -> dict[str, str]:
    """The process's cgroup in each hierarchy, such as `cpu,cpuacct`, with version 2 first."""
    lines = (line.split(":", 2) for line in read_optional(machine, f"/proc/{pid}/cgroup").splitlines())
    return dict(sorted((parts[1].removeprefix("name="), parts[2]) for parts in lines if len(parts) == 3))


def search(machine: Machine, pid: int) -> dict[str, str]:
    """The same for version 2, from the cgroups' side, for when /proc hides other users' processes."""
    found = (folder for folder, pids in _walk(machine, MOUNT) if pid in pids and job_roots({VERSION_2: folder}))
    return {VERSION_2: folder.removeprefix(MOUNT)} if (folder := next(found, None)) else {}


def job_folders(cgroups: dict[str, str]) -> dict[str, str]:
    """The job's own folder for each controller. One that the job shares with others says nothing about it."""
    folders: dict[str, str] = {}
    hybrid = any(MAIN_CONTROLLERS.intersection(hierarchy.split(",")) for hierarchy in cgroups)
    for hierarchy, root in job_roots(cgroups).items():
        controllers = sorted(hierarchy.split(","))  # Some kernels list `cpuacct,cpu` for the folder `cpu,cpuacct`.
        mount = f"{MOUNT}/{'unified' if hybrid and hierarchy == VERSION_2 else ','.join(controllers)}".rstrip("/")
        folders |= dict.fromkeys(controllers, mount + root)
    return folders


def members(machine: Machine, folders: dict[str, str]) -> set[int]:
    """The job's processes. Every hierarchy lists the same."""
    folder = next(iter(folders.values()), None)
    return {pid for _, pids in _walk(machine, folder) for pid in pids} if folder else set()


def _walk(machine: Machine, folder: str) -> Iterator[tuple[str, list[int]]]:
    yield folder, [int(pid) for pid in read_optional(machine, f"{folder}/cgroup.procs").split() if pid.isdecimal()]
    with suppress(OSError):  # Steps come and go.
        for name in machine.folders(folder):
            yield from _walk(machine, f"{folder}/{name}")
