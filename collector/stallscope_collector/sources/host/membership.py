"""Which processes belong to each workload."""

from collections.abc import Collection

from stallscope_collector.machine import Machine
from stallscope_collector.sources import Workload
from stallscope_collector.sources.host import cgroup_tree
from stallscope_collector.sources.host.holders import PROCESS_TREE
from stallscope_collector.sources.host.processes import ProcessTree
from stallscope_collector.sources.values import integer


class Membership:
    def __init__(self) -> None:
        self._tree = ProcessTree()

    def pids(self, machine: Machine, workloads: Collection[Workload]) -> dict[str, list[int]]:
        """Each workload's processes in order, by its name."""
        in_cgroup = {each.name: cgroup_tree.members(machine, each.cgroups) for each in workloads}
        if all(in_cgroup.values()):
            self._tree = ProcessTree()  # Process ids are reused, so an unrefreshed tree becomes wrong.
        else:
            self._tree.refresh(machine)
        return {
            each.name: sorted(each.gpu_pids | (in_cgroup[each.name] or self._process_trees(each))) for each in workloads
        }

    def _process_trees(self, workload: Workload) -> set[int]:
        """For a job that has no cgroup of its own, or one that cannot be read."""
        root = integer(workload.name.removeprefix(PROCESS_TREE))
        return {pid for each in ([root] if root else workload.gpu_pids) for pid in self._tree.descendants(each)}
