"""How much work a job does in a block, and how that compares with its normal.

Utilisation is the last resort, because it reads 100 % through congestion and hangs.
"""

from typing import NamedTuple

import numpy as np

from stallscope_correlator.analysis.causes.clocks import UNEXPLAINED_FALL
from stallscope_correlator.analysis.signals.arrays import Floats, Ints, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.stalls.baselines import LEAST_ACTIVITY

USUAL_IDLE_POWER = 0.17
"""Of the power limit, for a GPU that has not yet been seen idle. Large data-centre GPUs draw 16 to 22 %."""
SPINNING_POWER = 0.5
"""A kernel that only waits adds less than this share of the idle power."""
STEADY_COUNT = 0.6
"""A count of progress that moves in fewer of the seconds says nothing about one block."""

MEASURES = ("the job's own count", "GPU activity", "power above idle", "utilisation")
BY_COUNT, BY_ACTIVITY, BY_POWER, BY_UTILISATION = range(4)


class Pace(NamedTuple):
    measure: Ints
    """An index of `MEASURES`."""
    seconds: Floats
    """Each second's work as a share of normal. NaN without a normal."""
    computing: Floats
    """The share of the block in which the GPUs computed, less what a held clock took."""


def computing_seconds(seconds: dict[str, Floats], idle_w: Floats) -> Floats:
    """Without activity counters, a GPU that is busy at nearly its idle power only spins."""
    only_spins = seconds["power"] - idle_w[:, None] < SPINNING_POWER * idle_w[:, None] * seconds["may_spin"]
    return np.maximum(seconds["computing"] - seconds["may_spin"] * only_spins, 0)


def set_slowdown(now: Signals, normal: Signals) -> None:
    """A job's own past says best what clock its GPUs would have. Without one, their rating does."""
    now.slowdown[:] = np.fmax(1 - now.held_clock / otherwise(normal.free_clock, now.free_clock), 0)


def pace(now: Signals, normal: Signals, seconds: dict[str, Floats], idle_w: Floats) -> Pace:
    # A count of training steps stands still through evaluation, while the GPUs work on.
    is_counted = (normal.counts_progress >= STEADY_COUNT) & ((now.throughput > 0) | (now.requests_queued >= 1))
    has_activity = (normal.activity >= LEAST_ACTIVITY) & measured(now.activity)
    has_power = (normal.power >= (1 + SPINNING_POWER) * idle_w) & measured(now.power)
    measure = np.where(has_activity, BY_ACTIVITY, np.where(has_power, BY_POWER, BY_UTILISATION))

    full_speed = _full_speed(now)
    # Under the power cap a GPU clocks up while it waits, which speeds up the half of its work that is not for memory.
    clock = now.clock / normal.clock
    speed = np.where(
        now.slowdown > 0,
        full_speed,
        np.where(clock < UNEXPLAINED_FALL, now.free_clock / normal.free_clock, np.sqrt(otherwise(clock, 1))),
    )
    speed = (speed / otherwise(_full_speed(normal), 1))[:, None]
    by_time = seconds["computing"] / normal.computing[:, None] * speed
    by_power = (seconds["power"] - idle_w[:, None]) / (normal.power - idle_w)[:, None]
    # Power falls faster than the clock does.
    by_power = np.where(
        now.slowdown[:, None] > 0,
        np.fmax(by_power, by_time * (1 - now.slowdown[:, None] * (now.gpus[:, None] > 1))),
        by_power,
    )
    # A slow GPU or node is at most half of a job, so its extra time hides at most half of the loss.
    in_step = np.fmax((1 - now.leaders_excess) / (1 - normal.leaders_excess), now.activity / normal.activity)
    in_step = np.where(now.slowdown > 0, 1, np.minimum(in_step, 1))
    by_activity = seconds["activity"] / normal.activity[:, None] * speed * in_step[:, None]
    shares = np.where(has_activity[:, None], by_activity, np.where(has_power[:, None], by_power, by_time))
    shares = np.where(seconds["computing"] == 0, 0 * shares, np.maximum(shares, 0))
    shares = np.where(is_counted[:, None], (now.throughput / normal.throughput)[:, None], shares)
    return Pace(np.where(is_counted, BY_COUNT, measure), shares, now.computing * full_speed)


def _full_speed(signals: Signals) -> Floats:
    """What is left of the computing time after the held clocks."""
    return 1 - otherwise(np.minimum(signals.held_computing / signals.computing, 1) * signals.slowdown, 0)
