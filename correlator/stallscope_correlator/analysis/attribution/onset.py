"""Finds where a loss of work began."""

import math
from collections.abc import Sequence
from itertools import accumulate

from stallscope_correlator.analysis.attribution.baseline import Baseline
from stallscope_correlator.analysis.attribution.causes import INFERRED_S

SLOW = 0.08
"""The loss from which one second counts as slow."""
LEAST_LOSS = 0.10
LEAST_LOST_S = 2.5
SIGMAS = 3


def seconds_since_onset(losses: Sequence[float], shortest_s: int, baseline: Baseline) -> int | None:
    """Return how many of the last seconds are a stall, or None if that is not yet clear.

    The likeliest start of a step down is the one with the highest sum of losses over the root of their number. A start
    that is too recent to report gives way to one that is nearly as likely, which is how a run of hiccups is found.
    """
    best_overall, best, found = 0.0, 0.0, None
    for seconds, lost in enumerate(accumulate(reversed(losses)), start=1):
        likelihood, mean = lost / math.sqrt(seconds), lost / seconds
        best_overall = max(best_overall, likelihood)
        large_enough = seconds >= shortest_s and lost >= LEAST_LOST_S and mean >= LEAST_LOSS
        above_noise = mean >= SIGMAS * baseline.error(seconds)
        begins_slow = losses[-seconds] >= mean / 2
        if large_enough and above_noise and begins_slow and likelihood > best:
            best, found = likelihood, seconds
    return found if best >= 0.75 * best_overall else None


def is_blip(losses: Sequence[float]) -> bool:
    """Nearly all the loss lies in one run that is too short to infer a cause from, and noise pads it out."""
    run, total = INFERRED_S - 1, sum(losses)
    heaviest = max(sum(losses[first : first + run]) for first in range(len(losses) - run + 1))
    return (total - heaviest) / (len(losses) - run) < total / len(losses) / 2
