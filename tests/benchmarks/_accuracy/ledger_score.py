"""Scores the ledger against the true waiting of each job."""

from collections import Counter, defaultdict

import numpy as np

from tests.benchmarks._accuracy.true_ledger import excess

LARGEST_ERROR = 0.10
NOT_A_TARGET = "startup"


def errors(outcome):
    """By job and state: the GPU-seconds that were booked above the right range, or below it if negative."""
    true = outcome.ledger.gpu_seconds
    return {key: excess(outcome.booked[key], *true.get(key, (0, 0))) for key in {*true, *outcome.booked}}


def misbooked(outcome):
    """By job: the GPU-seconds that would have to move to another state."""
    over, under = Counter(), Counter()
    for (job, _), error in errors(outcome).items():
        (over if error > 0 else under)[job] += abs(error)
    return over | under


def print_table(outcomes):
    """Returns whether each state is within the target, and the share of all time that is misbooked."""
    true, booked = defaultdict(lambda: np.zeros(2)), Counter()
    for outcome in outcomes:
        for (_, state), bounds in outcome.ledger.gpu_seconds.items():
            true[state] += bounds
        for (_, state), gpu_seconds in outcome.booked.items():
            booked[state] += gpu_seconds
    print(f"\n{'GPU-hours':12}{'true, least':>12}{'most':>10}{'booked':>10}{'outside':>10}")
    met = True
    for state in sorted({*booked, *(state for state in true if true[state][1] > 1)}):
        outside = excess(booked[state], *true[state])
        error = outside / (booked[state] - outside) if booked[state] - outside > 1 else None
        least, most, said = (each / 3600 for each in (*true[state], booked[state]))
        print(f"{state:12}{least:>12.1f}{most:>10.1f}{said:>10.1f}{'-' if error is None else f'{error:+.0%}':>10}")
        met &= state == NOT_A_TARGET or abs(error or 0) <= LARGEST_ERROR
    share = sum(misbooked(each).total() for each in outcomes) / max(booked.total(), 1)
    print(f"Job by job, {share:.1%} of all GPU time is booked to a wrong state")
    return met, share
