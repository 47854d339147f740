"""Describes each miss, false stall and ledger error on one line. Times count from the start of the run."""

from collections import Counter

from stallscope_correlator.simulation.plan import BEGAN
from tests.benchmarks._accuracy import ledger_score, scraped
from tests.benchmarks._accuracy.judging import false_incidents, judge

LATE_S = {"hard": 10, "sudden": 30}
LEDGER_ERROR, LEAST_GPU_SECONDS = 0.15, 30


def lines(outcome):
    name, judgement = f"{outcome.case.family}:{outcome.case.number}", judge([outcome])
    for fault in judgement.faults:
        said = "; ".join(stall(outcome, each) for each in fault.said[:2]) or "nothing"
        if not fault.right:
            yield f"MISS   {name} {truth(outcome, fault.truth)} | said {said}"
        elif outcome.view not in scraped.VIEWS and fault.delay_s > LATE_S.get(fault.truth.onset, float("inf")):
            yield f"LATE   {name} by {fault.delay_s:.0f} s {truth(outcome, fault.truth)}"
    for _, incident in judgement.wrong:
        first, more = incident.verdicts[0], len(incident.verdicts) - 1
        yield f"FALSE  {name} {stall(outcome, first)}{f' and {more} more' * (more > 0)} | {first.summary}"
    for each in false_incidents(outcome):
        yield f"ALERT  {name} {each.severity} {each.cause} {_job(outcome, each.job)} {_span(each)} | {each.summary}"
    yield from (f"LEDGER {name} {line}" for line in _ledger(outcome))


def truth(outcome, true):
    job = max(true.lost_gpu_seconds, key=true.lost_gpu_seconds.get, default=None)
    felt = f"felt {true.felt - BEGAN}" if true.felt else "never felt"
    return f"{_what(true)} {true.onset}, {felt}, {_job(outcome, job)}, {outcome.setting}"


def stall(outcome, verdict):
    return f"{_what(verdict)} {_job(outcome, verdict.job)}"


def _ledger(outcome):
    totals, errors = Counter(), ledger_score.errors(outcome)
    for (job, _), gpu_seconds in outcome.booked.items():
        totals[job] += gpu_seconds
    for job, wrong in sorted(ledger_score.misbooked(outcome).items()):
        if wrong > max(LEDGER_ERROR * totals[job], LEAST_GPU_SECONDS):
            shares = {state: error / max(totals[job], wrong) for (of, state), error in errors.items() if of == job}
            large = (f"{state} {share:+.0%}" for state, share in sorted(shares.items()) if abs(share) > 0.03)
            yield f"{_job(outcome, job)}: {', '.join(large)}"


def _what(each):
    part = f"{each.part_kind} {each.part[-16:]}" if each.part else "no part"
    return f"{'chronic ' * each.chronic}{each.cause} [{part}] {_span(each)} loss {each.lost_fraction or 0:.2f}"


def _job(outcome, job):
    return f"job {job} ({outcome.jobs.get(job, 'not of the scheduler')})"


def _span(each):
    return f"{each.start - BEGAN:.0f}-{each.end - BEGAN:.0f}"
