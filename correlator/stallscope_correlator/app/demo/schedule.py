"""A scheduler that never runs out of work: each slot of GPUs goes to one job after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stallscope_correlator.common.records.jobs import JobState
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array, Cluster
from stallscope_correlator.simulation.jobs import JobPlacement, JobShape

ENDINGS: dict[JobState, float] = {"completed": 0.8, "cancelled": 0.1, "failed": 0.1}
OWNERS_PER_TEAM = 3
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
    """One job's. Times count from the plan's beginning."""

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
        super().__init__(cluster, [slot.shape for slot in slots], _seated(cluster, slots))
        self.slots = slots
        self._dice = [np.random.default_rng([seed, index]) for index in range(len(slots))]
        self.turns = [[self._draw(index, generation=0, start_s=0)] for index in range(len(slots))]
        self.spells = [[NodeStatePeriod(0)] for _ in range(cluster.nodes)]

    def extend(self, until_s: int) -> None:
        """Draw jobs until each slot has one that is yet to start."""
        for index, turns in enumerate(self.turns):
            while (last := turns[-1]).start_s <= until_s:
                mean_s = min(VACANT_SHARE * self.slots[index].run_s, LONGEST_MEAN_VACANT_S)
                vacant_s = 15 + int(self._dice[index].exponential(mean_s))
                turns.append(self._draw(index, last.generation + 1, last.end_s + vacant_s))

    def drain(self, slot: int, node: int, second: int, for_s: int, reason: str) -> None:
        """The slot's job fails, and the next waits for the node. The schedule must not yet extend past this second."""
        self.extend(second)
        *_, current, waiting = self.turns[slot]
        if current.end_s > second:
            current.end_s, current.ending = second, "node_fail"
        back_s = second + for_s
        waiting.submit_s = min(waiting.submit_s, second)
        waiting.start_s, waiting.end_s = back_s, back_s + waiting.end_s - waiting.start_s
        self.spells[node][-1].end_s = second
        self.spells[node] += [NodeStatePeriod(second, back_s, reason), NodeStatePeriod(back_s)]

    def forget(self, before_s: int) -> None:
        for turns in self.turns:
            turns[:-2] = [turn for turn in turns[:-2] if turn.end_s >= before_s]
        self.spells = [[spell for spell in spells if spell.end_s >= before_s] for spells in self.spells]

    def occupants(self, seconds: Array) -> tuple[Array, Array, Array]:
        self.extend(seconds[-1])
        latest = np.zeros((3, len(seconds), len(self.shapes)), dtype=int)
        for index, turns in enumerate(self.turns):
            facts = np.array([(turn.generation, turn.start_s, turn.end_s) for turn in turns]).T
            latest[:, :, index] = facts[:, np.maximum(np.searchsorted(facts[1], seconds) - 1, 0)]
        generation, start_s, end_s = latest
        age = seconds[:, None] - start_s
        return generation, age, (age > 0) & (seconds[:, None] <= end_s)

    def _draw(self, index: int, generation: int, start_s: int) -> ScheduledJob:
        slot, dice = self.slots[index], self._dice[index]
        ending = list(ENDINGS)[dice.choice(len(ENDINGS), p=list(ENDINGS.values()))]
        run_s = slot.run_s * (dice.uniform(0.6, 1.4) if ending == "completed" else dice.uniform(0.2, 0.6))
        # No wait is longer than the shortest job, so a job is drawn before it is submitted.
        wait_s = min(dice.exponential(slot.wait_s), 0.2 * slot.run_s, start_s)
        owner = f"{slot.team}{1 + dice.integers(OWNERS_PER_TEAM)}"
        return ScheduledJob(generation, owner, start_s - int(wait_s), start_s, start_s + int(run_s), ending)


def _seated(cluster: Cluster, slots: Sequence[GpuSlot]) -> Array:
    free = len(slots)
    gpu_job = np.full((cluster.nodes, GPUS_PER_NODE), free)
    for index, slot in enumerate(slots):
        for node in slot.nodes:
            gpu_job[node, np.flatnonzero(gpu_job[node] == free)[: slot.shape.gpus_per_node]] = index
    return gpu_job.ravel()
