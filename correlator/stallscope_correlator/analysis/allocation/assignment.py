"""Decides whose each GPU of one node is, given the processes on them and the grants in force."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from stallscope_correlator.analysis.allocation import unnamed
from stallscope_correlator.analysis.allocation.grants import NodeGrant
from stallscope_correlator.analysis.allocation.job_names import workload_name
from stallscope_correlator.analysis.allocation.processes import GpuProcess
from stallscope_correlator.common.workloads import UNNAMED

Origin = Literal["process", "scheduler", "inferred"]


class Assignment(NamedTuple):
    gpu: str
    job: str | None
    """None for a GPU that is free."""
    workload: str | None
    """None where the job has no process on it. A job with several workloads on a GPU has a row for each."""
    share: float
    origin: Origin
    granted_node: str | None
    """None for a job that no scheduler lists."""


class NodeUse(NamedTuple):
    node: str
    processes: frozenset[GpuProcess]
    grants: Sequence[NodeGrant]
    scheduled_names: set[str]
    """The jobs that a scheduler knows. Outside their grants, their processes are ignored."""
    in_slurms_order: Sequence[str]


def assignments(use: NodeUse) -> Iterator[Assignment]:
    node, processes, grants, scheduled_names, in_slurms_order = use
    on_gpu: dict[str, dict[str, list[GpuProcess]]] = {process.gpu: defaultdict(list) for process in processes}
    for process in processes:
        if process.workload:
            on_gpu[process.gpu][workload_name(node, process.workload)].append(process)
    granted = _granted(on_gpu, grants, in_slurms_order)
    in_grants = {name for grant in grants for name in grant.names}
    ignored = scheduled_names - in_grants | {UNNAMED}
    for gpu, by_name in on_gpu.items():
        unlisted = {
            name: some
            for name, some in by_name.items()
            if name not in ignored and not all(process.is_bystander for process in some)
        }
        total = max(1, sum(share for _, share, _ in granted[gpu]))
        for grant, share, origin in granted[gpu]:
            own = next((by_name[name] for name in grant.names if name in by_name), None)
            # A container that the job starts may lie outside the job's cgroup.
            users = own or [process for name, some in unlisted.items() if name not in in_grants for process in some]
            otherwise = unnamed.workload_of(grant) if UNNAMED in by_name else None
            for workload in {process.workload for process in users} or {otherwise}:
                yield Assignment(gpu, grant.job, workload, share / total, origin, grant.node)
        for name, some in () if granted[gpu] else unlisted.items():
            share = max(process.mig_share or 0 for process in some) or 1 / len(unlisted)
            for workload in {process.workload for process in some}:
                yield Assignment(gpu, name, workload, share, "process", None)
        if not (granted[gpu] or unlisted):
            yield Assignment(gpu, None, None, 1, "process", None)


def _granted(
    on_gpu: dict[str, dict[str, list[GpuProcess]]], grants: Sequence[NodeGrant], in_slurms_order: Sequence[str]
) -> dict[str, list[tuple[NodeGrant, float, Origin]]]:
    """A grant takes the GPUs that its processes are on, then those that the scheduler names, then any that are left."""
    granted = defaultdict[str, list[tuple[NodeGrant, float, Origin]]](list)
    missing = [int(grant.gpus) if grant.gpus.is_integer() else 0 for grant in grants]

    def named(grant: NodeGrant) -> Sequence[str]:
        return grant.gpu_uuids or [gpu for index, gpu in enumerate(in_slurms_order) if index in grant.gpu_indexes]

    def take(place: int, gpus: Sequence[str], origin: Origin) -> None:
        for gpu in gpus[: missing[place]]:
            granted[gpu].append((grants[place], 1, origin))
            missing[place] -= 1

    for place, grant in enumerate(grants):
        own = sorted(gpu for gpu, names in on_gpu.items() if not names.keys().isdisjoint(grant.names))
        if not missing[place] or any(each.mig_share for gpu in own for some in on_gpu[gpu].values() for each in some):
            missing[place] = 0
            for gpu in own:
                granted[gpu].append((grant, min(1, grant.gpus / len(own)), "process"))
        elif len(own) > missing[place]:
            take(place, sorted(own, key=lambda gpu: gpu not in named(grants[place])), "process")
        else:
            take(place, own, "process")
    for place in (place for place, count in enumerate(missing) if count):
        take(place, [gpu for gpu in sorted(named(grants[place])) if gpu in on_gpu and not granted[gpu]], "scheduler")
    likely = _likely({gpu: [*chain(*names.values())] for gpu, names in on_gpu.items() if not granted[gpu]}, missing)
    for place in (place for place, count in enumerate(missing) if count):
        take(place, [gpu for gpu in likely if not granted[gpu]], "inferred")
    return granted


def _likely(unclaimed: dict[str, list[GpuProcess]], missing: list[int]) -> list[str]:
    if any(unnamed.is_from_exporter(process) for some in unclaimed.values() for process in some):
        return unnamed.likely_gpus(unclaimed, missing)
    return sorted(unclaimed, key=lambda gpu: (bool(unclaimed[gpu]), gpu))
