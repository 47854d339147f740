"""What is remembered of each job beside its baselines, and when a block is added to those."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.signals.arrays import Floats, Ints, Mask, otherwise
from stallscope_correlator.analysis.signals.catalogue import INDEX, Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.stalls.baselines import Baselines
from stallscope_correlator.analysis.stalls.job_arrays import JobArrays

LONGEST_STEP_S = 20
"""A dip that is over within this time, with no evidence of a cause, is part of the job's step."""
UNCLAIMED_S = 40
"""A drop that no rule claims for this long is the job's own way of working."""
NEW_NORMAL_S = 30 * MINUTE
"""A drop with no culprit and no direct evidence becomes the job's normal after this long."""

_LEVELS = [INDEX[name] for name in ("computing", "activity", "tensor", "dram", "throughput")]


@dataclass
class History(JobArrays):
    startup_until: Ints
    """When its grace runs out, or -1 before it has been measured."""
    computed_s: Floats
    idle_w: Floats
    """What its GPUs draw with nothing to run."""
    most_w: Floats
    """It stands in for a rating that is not known."""
    was_idle: Mask
    tail_seen: Ints
    """When some of its GPUs last worked while most had finished."""
    phase: Ints
    last_rule: Ints
    slow_drop: Floats
    """The drop, smoothed over about half a minute."""
    dip: Floats
    """The blocks that are being kept out of the baseline: their count, drops, squared drops and squared slow drops."""

    @classmethod
    def blank(cls, jobs: int) -> Self:
        return cls(
            startup_until=np.full(jobs, -1, np.int64),
            computed_s=np.zeros(jobs, np.float32),
            idle_w=np.full(jobs, np.nan, np.float32),
            most_w=np.full(jobs, np.nan, np.float32),
            was_idle=np.zeros(jobs, bool),
            tail_seen=np.zeros(jobs, np.int64),
            phase=np.zeros(jobs, np.int64),
            last_rule=np.full(jobs, -1, np.int64),
            slow_drop=np.zeros(jobs, np.float32),
            dip=np.zeros((jobs, 4), np.float32),
        )

    def learn(
        self,
        baselines: Baselines,
        jobs: Ints,
        now: Signals,
        drop: Floats,
        *,
        is_clear: Mask,
        is_claimed: Mask,
        is_direct: Mask,
    ) -> None:
        """Add a block to each job's baseline, unless it may be part of a fault."""
        phases, slow_drop, dip = self.phase[jobs], self.slow_drop[jobs], self.dip[jobs]
        dip_s = dip[:, 0] * BLOCK_S
        is_kept_out = is_direct | is_claimed | (is_clear & (dip_s < UNCLAIMED_S))
        if (was_a_step := ~is_kept_out & ~is_clear & (dip_s > 0) & (dip_s <= LONGEST_STEP_S)).any():
            at, (blocks, total, squares, slow_squares) = (jobs[was_a_step], phases[was_a_step]), dip[was_a_step].T
            weight = baselines.add_drops(*at, blocks, squares, slow_squares)
            baselines.means[at[0][:, None], at[1][:, None], _LEVELS] *= 1 - (total * weight)[:, None]
        if (is_over := is_claimed & ~is_direct & (dip_s >= NEW_NORMAL_S)).any():
            baselines.forget(jobs[is_over], phases[is_over])
        new = otherwise(np.stack([np.ones_like(drop), drop, drop**2, slow_drop**2], axis=1), 0)
        dip = np.where(is_kept_out[:, None], dip + new, dip * is_clear[:, None])
        # After direct evidence, what is left of the dip is neither a step nor on its way to becoming normal.
        dip[is_direct, 0] = LONGEST_STEP_S // BLOCK_S + 1
        self.dip[jobs] = dip * ~is_over[:, None]
        good = ~is_kept_out
        baselines.learn(
            jobs[good], phases[good], now.values[:, good].T, drop[good], np.minimum(slow_drop, np.fmax(drop, 0))[good]
        )
