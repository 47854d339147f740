"""Decides whose a GPU is where an exporter shows that it is in use, but names no job that the scheduler knows."""

from collections.abc import Mapping, Sequence

from stallscope_correlator.analysis.allocation.grants import NodeGrant
from stallscope_correlator.analysis.allocation.processes import GpuProcess
from stallscope_correlator.common.workloads import POD_PREFIX, SLURM_PREFIX, UNNAMED


def is_from_exporter(process: GpuProcess) -> bool:
    return (process.workload or "").startswith((UNNAMED, POD_PREFIX))


def workload_of(grant: NodeGrant) -> str:
    """As the rows of its cgroup have it."""
    return POD_PREFIX + grant.pod_name if grant.pod_name else SLURM_PREFIX + grant.job_id


def likely_gpus(unclaimed: Mapping[str, Sequence[GpuProcess]], wanted: Sequence[int]) -> list[str]:
    """For a job that alone lacks GPUs on its node: those in use. None where that would be a guess.

    `wanted` is how many each job lacks. A GPU that stays unclaimed leaves its job's time unmeasured.
    """
    if len(counts := list(filter(None, wanted))) != 1:
        return []
    use = {gpu: max((2 - each.is_bystander for each in some), default=0) for gpu, some in unclaimed.items()}
    ranked, [count] = sorted(use, key=lambda gpu: (-use[gpu], gpu)), counts
    is_tied = count < len(ranked) and use[ranked[count - 1]] == use[ranked[count]] > 0
    return [] if is_tied else ranked
