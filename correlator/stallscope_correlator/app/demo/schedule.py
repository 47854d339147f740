"""The demo's endless job schedule: each slot, a fixed set of GPUs, runs one job after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stallscope_correlator.common.records.jobs import JobState
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array, Cluster
from stallscope_correlator.simulation.jobs import JobPlacement, JobShape

ENDINGS: dict[JobState, float] = {"completed": 0.8, "cancelled": 0.1, "failed": 0.1}
OWNERS_PER_TEAM = 3
SHORTEST_VACANT_S = 15
VACANT_SHARE, LONGEST_MEAN_VACANT_S = 0.08, 1200
"""On average, a slot stands empty for this share of a job's length."""


@dataclass(frozen=True)
class GpuSlot:
    """The jobs that follow each other here are alike. Their lengths and waits vary around these."""

    shape: JobShape
    team: str
    nodes: Sequence[int]
    run_s: float
    wait_s: float


@dataclass
class ScheduledJob:
    """Times count from the plan's beginning."""

    generation: int
    owner: str
    submit_s: int
    start_s: int
    end_s: int
    ending: JobState


@dataclass
class NodeStatePeriod:
    """A time in which a node is available, or drained for a reason."""

    start_s: int
    end_s: float = math.inf
    reason: str | None = None


class Schedule(JobPlacement):
    def __init__(self, cluster: Cluster, slots: Sequence[GpuSlot], seed: int) -> None:
        super().__init__(cluster, [slot.shape for slot in slots], _slot_of_each_gpu(cluster, slots))
        self.slots = slots
        self._generators = [np.random.default_rng([seed, index]) for index in range(len(slots))]
        self.slot_jobs = [[self._draw(index, generation=0, start_s=0)] for index in range(len(slots))]
        self.node_periods = [[NodeStatePeriod(0)] for _ in range(cluster.nodes)]

    def extend(self, until_s: int) -> None:
        """Draw jobs until each slot has one that is yet to start."""
        for index, slot_jobs in enumerate(self.slot_jobs):
            while (last := slot_jobs[-1]).start_s <= until_s:
                mean_s = min(VACANT_SHARE * self.slots[index].run_s, LONGEST_MEAN_VACANT_S)
                vacant_s = SHORTEST_VACANT_S + int(self._generators[index].exponential(mean_s))
                slot_jobs.append(self._draw(index, last.generation + 1, last.end_s + vacant_s))

    def fail(self, slot: int, second: int, ending: JobState, vacant_s: int) -> None:
        """End the slot's job, and start the next after a pause. The schedule must not yet extend past this second."""
        self.extend(second)
        *_, current, waiting = self.slot_jobs[slot]
        if current.end_s > second:
            current.end_s, current.ending = second, ending
        next_s = second + max(vacant_s, SHORTEST_VACANT_S)
        waiting.submit_s = min(waiting.submit_s, second)
        waiting.start_s, waiting.end_s = next_s, next_s + waiting.end_s - waiting.start_s

    def drain(self, node: int, second: int, for_s: int, reason: str) -> None:
        self.node_periods[node][-1].end_s = second
        self.node_periods[node] += [NodeStatePeriod(second, second + for_s, reason), NodeStatePeriod(second + for_s)]

    def forget(self, before_s: int) -> None:
        for slot_jobs in self.slot_jobs:
            slot_jobs[:-2] = [scheduled for scheduled in slot_jobs[:-2] if scheduled.end_s >= before_s]
        self.node_periods = [
            [period for period in node_periods if period.end_s >= before_s] for node_periods in self.node_periods
        ]

    def occupants(self, seconds: Array) -> tuple[Array, Array, Array]:
        self.extend(seconds[-1])
        latest = np.zeros((3, len(seconds), len(self.shapes)), dtype=int)
        for index, slot_jobs in enumerate(self.slot_jobs):
            facts = np.array([(scheduled.generation, scheduled.start_s, scheduled.end_s) for scheduled in slot_jobs]).T
            latest[:, :, index] = facts[:, np.maximum(np.searchsorted(facts[1], seconds) - 1, 0)]
        generation, start_s, end_s = latest
        age = seconds[:, None] - start_s
        return generation, age, (age > 0) & (seconds[:, None] <= end_s)

    def _draw(self, index: int, generation: int, start_s: int) -> ScheduledJob:
        slot, random = self.slots[index], self._generators[index]
        ending = list(ENDINGS)[random.choice(len(ENDINGS), p=list(ENDINGS.values()))]
        run_s = slot.run_s * (random.uniform(0.6, 1.4) if ending == "completed" else random.uniform(0.2, 0.6))
        # No wait is longer than the shortest job, so a job is drawn before it is submitted.
        wait_s = min(random.exponential(slot.wait_s), 0.2 * slot.run_s, start_s)
        owner = f"{slot.team}{1 + random.integers(OWNERS_PER_TEAM)}"
        return ScheduledJob(generation, owner, start_s - int(wait_s), start_s, start_s + int(run_s), ending)


def _slot_of_each_gpu(cluster: Cluster, slots: Sequence[GpuSlot]) -> Array:
    free = len(slots)
    gpu_job = np.full((cluster.nodes, GPUS_PER_NODE), free)
    for index, slot in enumerate(slots):
        for node in slot.nodes:
            gpu_job[node, np.flatnonzero(gpu_job[node] == free)[: slot.shape.gpus_per_node]] = index
    return gpu_job.ravel()
