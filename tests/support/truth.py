"""What each fault really cost: the jobs' progress against the same jobs, with the same luck, without it."""

from dataclasses import dataclass, replace

import numpy as np

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.faults import KNOBS, Fault
from stallscope_correlator.simulation.physics import Moment
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.plan import Plan

FELT = 0.1
"""A fault is felt from the first second in which a job loses this share, and goes on to for `LASTING_S` on average."""
LASTING_S = 10
NEGLIGIBLE_S = 0.5


@dataclass(frozen=True)
class Truth:
    cause: str
    part_kind: str | None
    part: str | None
    nodes: tuple[str, ...]
    """The nodes that are, hold or hang from the part. None of them is to blame for a job's own fault."""
    aggressor: str | None
    hard: bool
    start: int
    end: int
    """Unix seconds. The end is that of the loss, if that outlasts the fault."""
    felt: int | None
    lost_fraction: float
    """Of the job that lost most, from when it was felt until it was last felt."""
    lost_gpu_seconds: dict[str, float]
    """By job."""


def truths(plan: Plan, history: Moment) -> list[Truth]:
    """Given the plan's whole history. Each fault is charged what it adds to those before it in the plan."""
    earlier = (replace(plan, faults=plan.faults[:count]) for count in range(len(plan.faults)))
    paces = [*(Engine(each).advance(plan.duration_s)["pace"] for each in earlier), history["pace"]]
    usual = [np.median(pace[pace > 0]) if pace.any() else 1 for pace in paces[0].T]
    normal = np.where(plan.seating.job["synchronous"], np.array(usual), 1)
    ids = plan.seating.ids(history["generation"])
    return [
        _truth(plan, fault, (without - with_it) / normal, ids)
        for fault, without, with_it in zip(plan.faults, paces, paces[1:], strict=False)
    ]


def _truth(plan: Plan, fault: Fault, lost: Array, ids: Array) -> Truth:
    """`lost` is the share of its normal progress that each job lost in each second."""
    target, knob = fault.target, KNOBS[fault.knob]
    start_s = int(max(fault.start_s, 0))
    hit = np.flatnonzero(lost.sum(axis=0) > NEGLIGIBLE_S)
    spans = {job: span for job in hit if (span := _felt(lost[:, job]))}
    nodes = np.unique(plan.cluster.gpu_node[target.gpus])
    gpu_seconds = lost * plan.seating.job_gpus
    return Truth(
        cause=knob.cause,
        part_kind=target.kind,
        part=target.name,
        nodes=tuple(plan.cluster.names["node"][node] for node in nodes if target.blames_nodes),
        aggressor=None if target.aggressor is None else str(ids[min(start_s, len(ids) - 1), target.aggressor]),
        hard=knob.hard,
        start=plan.began + start_s,
        end=plan.began + max([int(min(fault.end_s, plan.duration_s)), *(span.stop for span in spans.values())]),
        felt=min((plan.began + span.start for span in spans.values()), default=None),
        lost_fraction=max((float(lost[span, job].mean()) for job, span in spans.items()), default=0),
        lost_gpu_seconds={
            str(each): float(gpu_seconds[ids == each].sum()) for each in np.unique(ids[:, hit][lost[:, hit] > 0])
        },
    )


def _felt(lost: Array) -> slice | None:
    window = np.ones(LASTING_S) / LASTING_S
    ahead, behind = np.convolve(lost, window)[LASTING_S - 1 :], np.convolve(lost, window)[: len(lost)]
    begins, ends = (np.flatnonzero((lost >= FELT) & (mean >= FELT)) for mean in (ahead, behind))
    return slice(int(begins[0]), int(ends[-1]) + 1) if len(begins) and len(ends) and begins[0] <= ends[-1] else None
