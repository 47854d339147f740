"""What each fault really cost: the jobs' progress against the same jobs, with the same random draws, without it."""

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
CREEPING_S = 120
"""A fault that takes so long to reach its strength is called creeping."""
SHARED_RESOURCES = "cpu", "memory", "storage", "network"


@dataclass(frozen=True)
class Truth:
    cause: str
    part_kind: str | None
    part: str | None
    nodes: tuple[str, ...]
    """The nodes that are, hold or depend on the part. None of them is to blame for a job's own fault."""
    aggressor: str | None
    onset: str
    """`hard` if the hardware reports it at once; otherwise `sudden`, `creeping`, `recurring` or `from the start`."""
    start: int
    end: int
    """Unix seconds. The end is that of the loss, if that outlasts the fault."""
    felt: int | None
    lost_fraction: float
    """Of the job that lost most, from when it was felt until it was last felt."""
    lost_gpu_seconds: dict[str, float]
    """By job."""
    chronic: bool = False
    """Whether it was there from the start, and no peer, past or rating can show a part to be at fault."""


@dataclass(frozen=True)
class Losses:
    reference: Moment
    """The history without any fault."""
    by_fault: list[Array]
    """The share of its progress that each job lost in each second. A fault is charged what it adds to earlier ones."""


def truths(plan: Plan, history: Moment, known: Losses | None = None) -> list[Truth]:
    """Given the plan's whole history."""
    ids, lost = plan.placement.ids(history["generation"]), (known or losses(plan, history)).by_fault
    return [_truth(plan, fault, share, ids) for fault, share in zip(plan.faults, lost, strict=True)]


def losses(plan: Plan, history: Moment) -> Losses:
    earlier = (replace(plan, faults=plan.faults[:count]) for count in range(len(plan.faults)))
    reference, *others = runs = [*(Engine(each).advance(plan.duration_s) for each in earlier), history]
    # A job that hangs skips its checkpoints, and loses that time too.
    usual = np.array([np.median(pace[pace > 0]) if pace.any() else 1 for pace in reference["pace"].T])
    paces = [np.where(run["saving"] & (reference["saving"] | ~history["saving"]), usual, run["pace"]) for run in runs]
    full = np.where(plan.placement.job["synchronous"] & (paces[0] > 0), paces[0], 1)
    return Losses(reference, [(paces[index] - paces[index + 1]) / full for index in range(len(others))])


def _truth(plan: Plan, fault: Fault, lost: Array, ids: Array) -> Truth:
    target, knob = fault.target, KNOBS[fault.knob]
    start_s = int(max(fault.start_s, 0))
    hit = np.flatnonzero(lost.sum(axis=0) > NEGLIGIBLE_S)
    spans = {job: span for job in hit if (span := _felt(lost[:, job]))}
    nodes = np.unique(plan.cluster.gpu_node[target.gpus])
    gpu_seconds = lost * plan.placement.job_gpus
    has_peers = target.kind in ("node", "port", "gpu") and any(plan.placement.job["nodes"][hit] > 1)
    return Truth(
        cause=knob.cause,
        part_kind=target.kind,
        part=target.name,
        nodes=tuple(plan.cluster.names["node"][node] for node in nodes if target.blames_nodes),
        aggressor=None if target.aggressor is None else str(ids[min(start_s, len(ids) - 1), target.aggressor]),
        onset=_onset(fault),
        start=plan.began + start_s,
        end=plan.began + max([int(min(fault.end_s, plan.duration_s)), *(span.stop for span in spans.values())]),
        felt=min((plan.began + span.start for span in spans.values()), default=None),
        lost_fraction=max((float(lost[span, job].mean()) for job, span in spans.items()), default=0),
        lost_gpu_seconds={
            str(each): float(gpu_seconds[ids == each].sum()) for each in np.unique(ids[:, hit][lost[:, hit] > 0])
        },
        chronic=fault.start_s <= 0 and knob.cause in SHARED_RESOURCES and not has_peers,
    )


def _onset(fault: Fault) -> str:
    knob = KNOBS[fault.knob]
    kinds = {
        "from the start": fault.start_s <= 0,
        "hard": knob.hard,
        "recurring": fault.off_s > 0,
        "creeping": knob.gradual and fault.ramp_s >= CREEPING_S,
    }
    return next((name for name, holds in kinds.items() if holds), "sudden")


def _felt(lost: Array) -> slice | None:
    window = np.ones(LASTING_S) / LASTING_S
    ahead, behind = np.convolve(lost, window)[LASTING_S - 1 :], np.convolve(lost, window)[: len(lost)]
    begins, ends = (np.flatnonzero((lost >= FELT) & (mean >= FELT)) for mean in (ahead, behind))
    return slice(int(begins[0]), int(ends[-1]) + 1) if len(begins) and len(ends) and begins[0] <= ends[-1] else None
