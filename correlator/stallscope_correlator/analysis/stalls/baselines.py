"""What is normal for each job: the mean of its signals outside stalls, kept apart for each phase of its work.

A phase is told by what the work looks like, not by its level: tensor activity and memory bandwidth, each per unit of
activity. A fault lowers the level and leaves those ratios as they are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stallscope_collector.clock import HOUR
from stallscope_correlator.analysis.causes.clocks import UNEXPLAINED_FALL
from stallscope_correlator.analysis.signals.arrays import Floats, Ints, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import NAMES, Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.stalls.job_arrays import JobArrays

PHASES = 4
"""Enough for training, generation, evaluation, and the mixed blocks between two of them."""
SAME_PHASE = 1.5
"""The most that a ratio differs within one phase, as a factor."""
SAME_KERNELS = 1.05
"""Where tensor activity per unit of activity is this steady, the work is the same whatever else uses the memory."""
WAITING_SMS = 0.15
"""The share of the SMs that a waiting collective may keep active."""
LEAST_ACTIVITY = 0.02
"""Below this, activity is mostly a waiting kernel's, and a ratio is mostly noise."""
MEMORY_BLOCKS = HOUR // BLOCK_S


@dataclass
class Baselines(JobArrays):
    """Arrays whose first axis is the job, and whose second is the phase."""

    means: Floats
    """The signals are along the last axis."""
    blocks: Floats
    variance: Floats
    """Of one block's drop."""
    slow_variance: Floats
    """Of the drop over half a minute. Demand that wanders raises it, and long steps do not."""

    @classmethod
    def blank(cls, jobs: int) -> Self:
        means = np.full((jobs, PHASES, len(NAMES)), np.nan, np.float32)
        return cls(means, *(np.zeros((jobs, PHASES), np.float32) for _ in range(3)))

    def forget(self, jobs: Ints, phases: Ints) -> None:
        for array, blank in zip(self.arrays(), self.blank(1).arrays(), strict=True):
            array[jobs, phases] = blank[0, 0]

    def match(self, jobs: Ints, now: Signals, last_phase: Ints) -> tuple[Ints, Floats]:
        """The phase that each job is in, and the blocks seen of it. For a new one: the least used, and none."""
        known = Signals(np.moveaxis(self.means, 2, 0))
        blocks, distance = self.blocks[jobs], np.zeros((len(jobs), PHASES))
        # The kernel in which a GPU waits for its peers adds to its SM activity, and to nothing else.
        # So does the extra time that a slow GPU takes.
        least = otherwise(now.least_activity, now.activity)
        own_activity = np.fmax(least - WAITING_SMS * otherwise(now.busy - now.sm, 0), now.activity / 4)
        # A slow clock stretches the same work too.
        speed = np.fmin(now.clock[:, None] / known.clock[jobs], 1)
        own_activity = own_activity[:, None] * speed
        changes = []
        for name in ("tensor", "dram"):
            usual = _ratio(getattr(known, name)[jobs], known.activity[jobs])
            part = getattr(now, name)[:, None]
            least, most = (np.log(_ratio(part, each) / usual) for each in (now.activity[:, None], own_activity))
            distance = np.fmax(distance, np.fmax(least, -most))
            changes.append(np.where(usual > LEAST_ACTIVITY, least, np.nan))
        distance = np.fmax(distance, np.abs(changes[0] - changes[1]))
        # Without SM activity only the memory's share tells phases apart, and a slow clock lowers that too.
        may_ignore_memory = measured(now.sm)[:, None] | (speed < UNEXPLAINED_FALL)
        has_same_kernels = may_ignore_memory & (np.abs(changes[0]) <= np.log(SAME_KERNELS))
        distance = np.where(has_same_kernels, np.abs(changes[0]), distance)
        is_same = (blocks > 0) & (distance <= np.log(SAME_PHASE))
        # Of two that fit, the better known counts for more, or a few mixed blocks could take over a phase.
        best = np.where(is_same, distance - np.log1p(blocks) / PHASES, np.inf).argmin(1)
        has_no_work = ~(now.computing >= WAITING_SMS)
        phase = np.where(has_no_work, last_phase, np.where(is_same.any(1), best, blocks.argmin(1)))
        return phase, blocks[np.arange(len(jobs)), phase] * (has_no_work | is_same.any(1))

    def learn(self, jobs: Ints, phases: Ints, signals: Floats, drop: Floats, slow_drop: Floats) -> None:
        """Add one block. `signals` is by job and signal."""
        rate = self.add_drops(jobs, phases, 1, drop**2, slow_drop**2)[:, None]
        old = self.means[jobs, phases]
        self.means[jobs, phases] = np.where(measured(old), old + rate * otherwise(signals - old, 0), signals)

    def add_drops(
        self, jobs: Ints, phases: Ints, blocks: Floats | int, squares: Floats, slow_squares: Floats
    ) -> Floats:
        """Count some blocks, with the sums of their squared drops. Return the weight of one block."""
        self.blocks[jobs, phases] = seen = np.minimum(self.blocks[jobs, phases] + blocks, MEMORY_BLOCKS)
        for variance, new in ((self.variance, squares), (self.slow_variance, slow_squares)):
            variance[jobs, phases] += (otherwise(new, 0) - blocks * variance[jobs, phases]) / seen
        return np.asarray(1 / seen)


def _ratio(part: Floats, activity: Floats) -> Floats:
    return np.asarray(np.maximum(part / activity, LEAST_ACTIVITY))
