"""Takes all jobs through one block: compares each with its normal, weighs the evidence, and updates what is normal."""

from typing import NamedTuple

import numpy as np

from stallscope_correlator.analysis.causes.comparison import Comparison
from stallscope_correlator.analysis.causes.peers import LEAST_UNSEEN
from stallscope_correlator.analysis.causes.rule import Tier
from stallscope_correlator.analysis.causes.stops import SOME_SPIN
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.signals import exporter_delay
from stallscope_correlator.analysis.signals.arrays import Floats, Ints, Mask, mean_along, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.gpu import SATURATED
from stallscope_correlator.analysis.stalls import work
from stallscope_correlator.analysis.stalls.baselines import LEAST_ACTIVITY, WAITING_SMS, Baselines
from stallscope_correlator.analysis.stalls.evidence import LEAST_DROP, NONE, Evidence, weigh
from stallscope_correlator.analysis.stalls.history import History
from stallscope_correlator.analysis.stalls.tracker import REACH_S, STANDARD_DEVIATIONS

STARTED_AFTER_S = 10
"""Loading a model keeps the GPUs busy for a few seconds too."""
SHORTEST_PAST_S = 15
STOPPED = 0.95

_HOLDS_BASELINE = np.array(
    [rule.tier > Tier.PATTERN or rule.is_stop or rule.search is not None for rule in RULES] + [False]
)
"""The rules whose stalls never become a job's normal."""
_IS_FATAL = np.array([rule.is_stop and rule.tier is Tier.DEVICE for rule in RULES] + [False])
_STOP_CAUSES = np.array([rule.cause if rule.is_stop else "" for rule in RULES] + [""])


class Judged(NamedTuple):
    """One block of some jobs."""

    jobs: Ints
    comparison: Comparison
    evidence: Evidence
    pace: work.Pace
    has_past: Mask
    noise: Floats
    is_clear: Mask
    is_starting: Mask
    is_measured: Mask
    """By job and second."""


def judge(
    baselines: Baselines, history: History, jobs: Ints, now: Signals, seconds: dict[str, Floats], end: int
) -> Judged:
    """`now` and `seconds` have a row for each of `jobs`. `end` is the time at which the block ends."""
    idle_w = _idle_power(history, jobs, now, seconds["power"])
    seconds = seconds | {"computing": work.computing_seconds(seconds, idle_w)}
    now.computing[:] = mean_along(seconds["computing"], 1)
    now.stopped_share[:] = (seconds["computing"] < LEAST_ACTIVITY).sum(1) / measured(seconds["computing"]).sum(1)
    # The first seconds of work are only part of a block, and often a warm-up.
    mixed_s = exporter_delay.MIXED_READINGS * exporter_delay.reading_s(now)
    is_under_way = history.computed_s[jobs] >= BLOCK_S + mixed_s
    is_starting = _is_starting(history, jobs, seconds["computing"], end)

    phases, blocks = baselines.match(jobs, now, history.phase[jobs])
    is_new_phase = blocks == 0
    baselines.forget(jobs[is_new_phase], phases[is_new_phase])
    has_changed = phases != history.phase[jobs]
    history.dip[jobs[has_changed]], history.slow_drop[jobs[has_changed]], history.phase[jobs] = 0, 0, phases
    so_far = Signals(np.ascontiguousarray(baselines.means[jobs, phases].T))
    work.set_slowdown(now, so_far)
    pace = work.pace(now, so_far, seconds, idle_w)
    drop = 1 - mean_along(pace.seconds, 1)
    history.slow_drop[jobs] += (otherwise(drop, 0) - history.slow_drop[jobs]) * 2 * BLOCK_S / (REACH_S + BLOCK_S)

    has_past = blocks * BLOCK_S >= SHORTEST_PAST_S
    stopped = ((now.computing < LEAST_ACTIVITY / 2) | (has_past & (drop >= STOPPED))) & ~is_starting
    stopped &= ~_ends_a_phase(history, jobs, now, end)
    # A few blocks understate how much a job varies.
    caution = 1 + SHORTEST_PAST_S / BLOCK_S / np.maximum(blocks, 1)
    noise, slow_noise = (
        np.sqrt(each[jobs, phases] * caution) for each in (baselines.variance, baselines.slow_variance)
    )
    job = Comparison(
        now,
        so_far,
        np.where(stopped, np.fmax(drop, 1 - now.computing), drop),
        stopped,
        slow_noise,
        blocks * BLOCK_S,
        pace.measure <= work.BY_ACTIVITY,
        _STOP_CAUSES[history.last_rule[jobs]],
    )
    is_clear = (has_past | stopped) & (job.drop >= np.maximum(2 * LEAST_DROP, STANDARD_DEVIATIONS * noise))
    has_begun = ~is_starting | (now.computing >= LEAST_ACTIVITY)
    waiting = (1 - pace.computing) * has_begun
    evidence = weigh(job, has_past, history.slow_drop[jobs], is_clear & (job.drop >= LEAST_UNSEEN), waiting)
    history.last_rule[jobs] = rule = evidence.first.rule
    # GPUs also run out of work one by one when a fault stops the job.
    history.tail_seen[jobs[_IS_FATAL[rule]]] = 0

    learns = has_begun & is_under_way & ((blocks > 0) | ~stopped)
    is_direct = (_HOLDS_BASELINE[rule] & ~_may_be_a_step(rule, history.dip[jobs, 0])) | (
        evidence.has_risen & (job.drop > 0) & (rule == NONE)
    )
    history.learn(
        baselines,
        jobs[learns],
        Signals(now.values[:, learns]),
        drop[learns],
        is_clear=is_clear[learns],
        is_claimed=(rule != NONE)[learns],
        is_direct=is_direct[learns],
    )
    return Judged(
        jobs,
        job,
        evidence,
        pace,
        has_past & measured(drop),
        noise,
        is_clear,
        is_starting,
        measured(seconds["computing"]),
    )


_IS_INFERRED = np.array([rule.tier <= Tier.PATTERN for rule in RULES] + [False])


def _may_be_a_step(rule: Ints, dip_blocks: Floats) -> Mask:
    """A pattern that has not yet lasted long enough to be a stall."""
    return np.asarray(_IS_INFERRED[rule] & (dip_blocks * BLOCK_S < SHORTEST_PAST_S))


def _idle_power(history: History, jobs: Ints, now: Signals, power: Floats) -> Floats:
    """The most that the GPUs drew while they had nothing to run. They draw less before a program has woken them."""
    history.most_w[jobs] = np.fmax(history.most_w[jobs], now.power)
    is_idle = now.busy == 0
    seen = np.where(is_idle & history.was_idle[jobs], np.fmin.reduce(power, axis=1), np.nan)
    history.was_idle[jobs], history.idle_w[jobs] = is_idle, np.fmax(history.idle_w[jobs], seen)
    return otherwise(history.idle_w[jobs], work.USUAL_IDLE_POWER * otherwise(now.rated_w, history.most_w[jobs]))


def _ends_a_phase(history: History, jobs: Ints, now: Signals, end: int) -> Mask:
    """The last GPUs of a rollout work while the others have nothing to run, and then a pause often follows."""
    is_tail = (now.most_computing > WAITING_SMS) & (now.busy < SOME_SPIN) & (now.idle > SATURATED)
    history.tail_seen[jobs[is_tail]] = end
    return np.asarray((end - history.tail_seen[jobs] <= REACH_S) & (now.busy < SOME_SPIN))


def _is_starting(history: History, jobs: Ints, computing: Floats, end: int) -> Mask:
    is_starting = (history.computed_s[jobs] < STARTED_AFTER_S) & (end <= history.startup_until[jobs])
    history.computed_s[jobs] += (computing >= LEAST_ACTIVITY).sum(1)
    return is_starting
