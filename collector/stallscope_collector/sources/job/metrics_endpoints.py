"""Finds a job's metrics: a file named after the job, or a port on which one of its processes listens."""

import re
from collections.abc import Collection
from ipaddress import ip_address, ip_network

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.machine.listening_ports import Listener
from stallscope_collector.sources import Workload
from stallscope_collector.sources.host import cgroup_tree
from stallscope_collector.sources.host.holders import PROCESS_TREE
from stallscope_collector.sources.host.processes import ProcessTree, read_stat
from stallscope_collector.sources.values import integer, named_numbers

# The last part of a workload's name holds a Slurm job's id, a pod's UID, a container's short id or a process id.
IDENTITY = re.compile(r"^job_(\d+)$|^(s[0-9A-Z]{13})$|pod([0-9a-f_-]{32,36})|([0-9a-f]{12})[0-9a-f]{52}|^pid:(\d+)$")
SERVER_GENERATIONS = 2  # vLLM's server starts an engine, which starts the workers that hold GPUs.


def file_names(workload: Workload) -> list[str]:
    match = IDENTITY.search(workload.name.rpartition("/")[2])
    identities = [part.replace("_", "-") for part in match.groups() if part] if match else []
    return [f"{name}.prom" for name in dict.fromkeys([*identities, *map(str, sorted(workload.gpu_pids))])]


def user(machine: Machine, workload: Workload) -> int | None:
    statuses = (read_optional(machine, f"/proc/{pid}/status") for pid in sorted(workload.gpu_pids))
    return next((uid for status in statuses if (uid := named_numbers(status, "Uid").get("Uid")) is not None), None)


def processes(machine: Machine, workload: Workload) -> set[int]:
    if members := cgroup_tree.members(machine, workload.cgroups):
        return members | workload.gpu_pids
    tree = ProcessTree()
    tree.refresh(machine)
    pid = integer(workload.name.removeprefix(PROCESS_TREE)) or min(workload.gpu_pids)
    found = tree.descendants(pid) | workload.gpu_pids
    for _ in range(SERVER_GENERATIONS):
        if (stat := read_stat(machine, pid)) and stat.parent > 1:
            found.add(pid := stat.parent)
    return found


def address(listener: Listener, networks: Collection[str]) -> str | None:
    """A job can claim any address, so only loopback and the operator's networks are ever contacted."""
    for each in map(ip_address, listener.addresses):
        if not listener.isolated if each.is_loopback else any(each in ip_network(network) for network in networks):
            return str(each)
    return None
