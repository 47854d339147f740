"""Applies the table of rules to one block of all jobs, and says which rules account for how much of it."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from stallscope_correlator.analysis.causes import coverage, unknown
from stallscope_correlator.analysis.causes.comparison import PROPORTION, Comparison
from stallscope_correlator.analysis.causes.rule import HOST, TIME_GROWTH, Rule, Tier
from stallscope_correlator.analysis.causes.stops import UNSEEN_STOP_S
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.signals.arrays import Floats, Ints, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.signals.exporter_delay import MIXED_READINGS, PATTERN_READINGS, reading_s

LEAST_DROP = 0.05
"""A smaller drop is within what healthy jobs do from one block to the next."""
LEAST_STEADY_LOSS = 0.1
"""Without a healthier past, waiting is only estimated, and so must be larger."""
NONE = -1


def _column(values: list[float | None]) -> Floats:
    return np.array([np.nan if value is None else value for value in values], np.float32)[:, None]


_RISE, _LEVEL = _column([rule.rise for rule in RULES]), _column([rule.level for rule in RULES])
_GROWTH = _column([rule.growth for rule in RULES])
_MEASURES_TIME, _STARVES, _IS_STOP, _IS_PATTERN, _IS_DIRECT = np.array(
    [(rule.measures_time, rule.starves, rule.is_stop, rule.signal is None, rule.tier > Tier.PATTERN) for rule in RULES]
).T[..., None]
_IS_FAULT = _IS_STOP & np.array([rule.is_defect for rule in RULES])[:, None]
_IS_DEVICE = np.array([rule.tier is Tier.DEVICE for rule in RULES])[:, None]
_NAMES_A_PART = np.array([rule.search is not None for rule in RULES])[:, None]
CAUSES = np.array([rule.cause for rule in RULES] + [""])
_CAUSE_NUMBERS = np.unique(CAUSES, return_inverse=True)[1]
_SHORTEST_S = np.array([rule.shortest_s for rule in RULES] + [0])
# What a device reports of itself does not depend on when its peers were scraped.
_FEWEST_READINGS = np.append(np.select([_IS_DEVICE, _IS_DIRECT], [~_IS_STOP, MIXED_READINGS], PATTERN_READINGS), 0)
_UNKNOWN = RULES.index(unknown.RULES[0])


class Account(NamedTuple):
    """One rule for each job, or `NONE`, and the share of the block that it accounts for."""

    rule: Ints
    share: Floats
    is_uncertain: Mask
    """A layer that would look the same was not measured."""
    shortest_s: Ints


class Evidence(NamedTuple):
    first: Account
    """What explains the drop from normal."""
    second: Account
    """A fault on top of that, with evidence of its own."""
    steady: Account
    """Waiting that is part of the job's normal, or that has no normal to be compared with."""
    has_risen: Mask
    """Whether any direct sign of waiting is above normal, even if it costs little yet."""


def weigh(job: Comparison, has_past: Mask, slow_drop: Floats, is_clear: Mask, waiting: Floats) -> Evidence:
    """`is_clear` is whether the drop stands out from the job's noise. The arrays in here are by rule and job."""
    both = Signals(np.stack([job.now.values, job.normal.values], axis=1))
    values = np.stack([_value(rule, both) for rule in RULES])
    now, normal = values[:, 0], values[:, 1]
    # A signal without a normal rises from nothing, unless only its growth tells. A fault is never normal.
    usual = np.where(_IS_FAULT | ((_RISE > 0) & ~measured(normal)), 0, normal)
    rise = now - usual
    is_usual = ~has_past | (normal >= _LEVEL / 2)
    is_steady = (now >= _LEVEL) & is_usual & (waiting > 0) & (_IS_DEVICE | ~job.lacks_demand)
    # Even with no normal to fall from, the seconds in which nothing ran are lost.
    job = replace(job, drop=otherwise(job.drop, np.where(job.now.stopped_share > 0, job.now.stopped_share, np.nan)))
    in_proportion = (rise >= PROPORTION * job.drop * (1 - usual).clip(0)) & (is_clear | (now >= TIME_GROWTH * usual))
    risen = (rise >= _RISE) & (now >= _GROWTH * usual) & (in_proportion | ~_MEASURES_TIME) & (job.starved | ~_STARVES)
    is_slow = job.drop >= LEAST_DROP
    risen = ((risen & measured(job.drop)) | (_IS_PATTERN & is_slow)) & (has_past | job.stopped | _IS_STOP)
    is_uncertain, lacks_host = _check_conditions(job, risen, is_steady)
    shares = _steady_shares(job, has_past, both, values, is_steady & ~is_uncertain, waiting)

    # The speed of a job that something has always held back follows that thing's ups and downs.
    is_bound = ((shares > 0) & _IS_DIRECT).any(0)
    risen &= ~((shares > 0) & _MEASURES_TIME & (now < TIME_GROWTH * usual))
    risen &= ~is_bound | _IS_DIRECT | _IS_STOP | _NAMES_A_PART
    has_risen = (risen & ~_IS_PATTERN).any(0)
    # In long steps, some blocks of a fault are faster than the mean.
    risen &= is_slow | (_IS_DIRECT & ~_IS_STOP & (slow_drop >= LEAST_DROP))
    # A slowdown whose pattern an unmeasured layer could have made is no more than unexplained.
    risen &= ~is_uncertain | job.stopped | risen[_UNKNOWN]

    jobs = np.arange(len(waiting))

    def account(holds: Mask, share: Floats) -> Account:
        rule = np.where(holds.any(0), holds.argmax(0), NONE)
        uncertain = is_uncertain[rule, jobs] & (rule != NONE)
        may_be_a_step = job.stopped & (lacks_host[rule, jobs] | (is_bound & ~_IS_DIRECT[rule, 0]))
        longer_s = np.where(may_be_a_step, UNSEEN_STOP_S, _SHORTEST_S[_UNKNOWN] * (uncertain & ~job.stopped))
        scraped_s = (reading_s(job.now) * _FEWEST_READINGS[rule]).astype(int)
        return Account(rule, share, uncertain, np.maximum.reduce([_SHORTEST_S[rule], longer_s, scraped_s]))

    first = account(risen, job.drop)
    # The first cause takes the whole drop, unless it measures far less and another has evidence for the rest.
    rest = np.where(_MEASURES_TIME[first.rule, 0], job.drop - rise[first.rule, jobs], 0)
    is_other = (_CAUSE_NUMBERS[:-1, None] != _CAUSE_NUMBERS[first.rule]) & ~(_STARVES & _STARVES[first.rule, 0])
    measures_rest = (~_MEASURES_TIME | (rise >= PROPORTION * rest)) & (rest >= LEAST_STEADY_LOSS)
    has_own_evidence = _IS_DIRECT | (_NAMES_A_PART & ~_IS_STOP)
    second = account(risen & is_other & has_own_evidence & ~is_uncertain & measures_rest, rest)
    first = first._replace(share=np.where(second.rule == NONE, job.drop, job.drop - rest))

    shares = np.where(first.rule == NONE, shares, np.minimum(shares, np.maximum(waiting - job.drop, 0)))
    shares *= (first.rule == NONE) | ~_IS_STOP[first.rule, 0]
    steady = account(shares > 0, shares[(shares > 0).argmax(0), jobs])
    return Evidence(first, second, steady, has_risen)


def _check_conditions(job: Comparison, risen: Mask, is_steady: Mask) -> tuple[Mask, Mask]:
    """Clear what the rules' further conditions deny. Return where any layer, or the host, cannot be ruled out."""
    is_uncertain, lacks_host = np.zeros_like(risen), np.zeros_like(risen)
    without_drop = replace(job, drop=np.full_like(job.drop, np.nan))
    is_open = cache(lambda layer: coverage.IS_OPEN[layer](job))
    for place in np.flatnonzero((risen | is_steady).any(1)):
        if when := RULES[place].when:
            risen[place] &= when(job) if risen[place].any() else False
            is_steady[place] &= when(without_drop) if is_steady[place].any() else False
        for layer in RULES[place].rules_out if risen[place].any() or is_steady[place].any() else ():
            is_uncertain[place] |= is_open(layer)
            lacks_host[place] |= is_open(layer) & (layer in HOST)
    return is_uncertain, lacks_host


def _value(rule: Rule, signals: Signals) -> Floats:
    if rule.signal is None:
        return signals.gpus
    return getattr(signals, rule.signal) if isinstance(rule.signal, str) else rule.signal(signals)


def _steady_shares(
    job: Comparison, has_past: Mask, both: Signals, values: Floats, holds: Mask, waiting: Floats
) -> Floats:
    """Each rule accounts for waiting only up to what its evidence measures."""
    shares = np.zeros(holds.shape, np.float32)
    normal = job.normal
    waits = np.stack([waiting, 1 - normal.computing + otherwise(normal.held_computing * normal.slowdown, 0)])
    for place in np.flatnonzero(holds.any(1)):
        rule, seen = RULES[place], waits
        cost = rule.cost(both) if rule.cost else values[place] if rule.measures_time else np.ones_like(values[place])
        if rule.starves:
            cost = np.where(cost >= PROPORTION * both.idle, np.minimum(cost, both.idle), 0 * cost)
        # Without activity counters, the GPUs that spin for a slow one look as if they worked.
        if rule.starves or rule.cost:
            seen = np.where(~measured(job.now.sm) & job.has_peers, np.fmax(waits, cost), waits)
        now, usual = np.minimum(cost, seen)
        # In long steps the waiting comes and goes, so the job's normal says better what share of it is explained.
        share = np.where(has_past, np.fmax(now, seen[0] * usual / seen[1]), now)
        shares[place] = otherwise(share, 0) * (holds[place] & (np.where(has_past, usual, now) >= LEAST_STEADY_LOSS))
    return shares
