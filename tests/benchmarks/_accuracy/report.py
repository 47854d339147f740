"""Prints each part's figures. Each function returns whether its targets are met, and its share of the headline."""

import math
from collections import Counter

import numpy as np

from stallscope_correlator.simulation.plan import BEGAN
from tests.benchmarks._accuracy import views
from tests.benchmarks._accuracy.judging import incidents, judge

OVERALL, EACH_CAUSE = 0.95, 0.90
SLOWDOWN_S, HARD_FAULT_S = 30, 10
LARGEST_ERROR = 0.10
MOST_MISLED = 0.02


def faults(outcomes, verbose):
    judgement = judge(outcomes)
    injected = sum(len(each.truths) for each in outcomes)
    print(f"\n{injected} faults, of which {len(judgement.faults)} cost a job 10 % or more")
    if verbose:
        _misses(judgement)
    _confusion(judgement)
    met = [_by_cause(judgement, outcomes), _delays(judgement)]
    _weak_families(judgement)
    blamed = [each for each in judgement.faults if each.truth.aggressor]
    named = sum(any(verdict.aggressor == each.truth.aggressor for verdict in each.right) for each in blamed)
    invented = sum(any(v.aggressor for v in each.right) for each in judgement.faults if not each.truth.aggressor)
    print(f"Aggressor named in {named} of {len(blamed)} faults that had one, and in {invented} that had none")
    _baselines(outcomes)
    scores = judgement.precision(), judgement.recall()
    return all(met) and _reach(scores, OVERALL), "precision {}, recall {}".format(*map(_share, scores))


def healthy(outcomes, verbose):
    judgement, days = judge(outcomes), sum(each.node_days for each in outcomes)
    causes = Counter(incident.cause for _, incident in judgement.wrong)
    print(f"\nHealthy load: {len(judgement.wrong)} false incidents in {days:.1f} node-days {dict(causes) or ''}")
    if verbose:
        _misses(judgement)
    if not judgement.wrong:
        print(f"  so fewer than {-math.log(0.05) / days * 100:.1f} in 100 node-days, with 95 % confidence")
    for name, alerts in (("utilisation threshold", _low_utilisation), ("per-layer thresholds", _layer_alerts)):
        print(f"  baseline, {name}: {sum(len(incidents(alerts(each))) for each in outcomes)}")
    return not judgement.wrong, f"{len(judgement.wrong)} false incidents in {days:.0f} node-days"


def layers(outcomes, verbose):
    judgement = judge(outcomes)
    answers = Counter((each.outcome.view, _blind_answer(each)) for each in judgement.faults)
    kinds = "unknown, named", "still its cause", "unknown, unnamed", "nothing", "another cause"
    print(f"\n{'Layer removed':16}" + "".join(f"{kind:>18}" for kind in kinds))
    for layer in views.LAYERS:
        print(f"{layer:16}" + "".join(f"{answers[layer, kind]:>18}" for kind in kinds))
    for fault in judgement.faults if verbose else ():
        if _blind_answer(fault) not in kinds[:2]:
            describe(fault.outcome, _blind_answer(fault))
    misled, unnamed = (sum(answers[layer, kind] for layer in views.LAYERS) for kind in (kinds[4], kinds[2]))
    share = misled / max(len(judgement.faults), 1)
    return share < MOST_MISLED and not unnamed, f"another cause in {share:.1%} with a layer removed"


def dcgm(outcomes, verbose):
    judgement = judge(outcomes)
    delays = [each.delay_s for each in judgement.faults if each.right]
    print(
        f"\nGPUs seen only through stock dcgm-exporter fields at 30 s, other layers as before, {len(judgement.faults)} "
        f"faults: precision {_share(judgement.precision())}, recall {_share(judgement.recall())}, "
        f"95 % of verdicts within {_slowest(delays):.0f} s"
    )
    if verbose:
        _misses(judgement)
    return True, f"recall {_share(judgement.recall())} on stock dcgm-exporter"


def _blind_answer(fault):
    causes = {each.cause for each in fault.said}
    if causes - {fault.truth.cause, "unknown"}:
        return "another cause"
    if "unknown" not in causes:
        return "still its cause" if causes else "nothing"
    missing = " ".join(name for each in fault.said for name in each.not_measured).lower()
    named = any(word in missing for word in views.LAYERS[fault.outcome.view].words)
    return "unknown, named" if named else "unknown, unnamed"


def _confusion(judgement):
    def answer(fault):
        if fault.right or not fault.said:
            return fault.truth.cause if fault.right else "missed"
        return "bad part" if any(each.cause == fault.truth.cause for each in fault.said) else fault.said[0].cause

    counts = Counter((each.truth.cause, answer(each)) for each in judgement.faults)
    causes = sorted({cause for cause, _ in counts})
    columns = causes + sorted({said for _, said in counts} - {*causes})
    print(f"{'true / said':12}" + "".join(f"{name[:8]:>9}" for name in columns))
    for cause in causes:
        print(f"{cause:12}" + "".join(f"{counts[cause, said] or '.':>9}" for said in columns))


def _by_cause(judgement, outcomes):
    """All checkpoint time counts as lost, as in the ledger."""
    true, booked = Counter(), sum((each.booked for each in outcomes), Counter())
    for outcome in outcomes:
        true["checkpoint"] += outcome.saving_gpu_seconds
        for truth in outcome.truths:
            true[truth.cause] += sum(truth.lost_gpu_seconds.values()) * (truth.cause != "checkpoint")
    print(f"\n{'':12}{'precision':>10}{'recall':>10}{'true GPU-h':>12}{'booked':>10}{'error':>10}")
    met = True
    for cause in sorted({*+true, *booked} - {"working", "startup"}):
        scores = judgement.precision(cause), judgement.recall(cause)
        error = booked[cause] / true[cause] - 1 if true[cause] else None
        hours = (
            f"{true[cause] / 3600:>12.1f}{booked[cause] / 3600:>10.1f}{'-' if error is None else f'{error:+.0%}':>10}"
        )
        print(f"{cause:12}{_share(scores[0]):>10}{_share(scores[1]):>10}{hours}")
        met &= _reach(scores, EACH_CAUSE) and abs(error or 0) <= LARGEST_ERROR
    return met


def _delays(judgement):
    met = True
    for name, hard, target in (("slowdowns and hangs", False, SLOWDOWN_S), ("hard faults", True, HARD_FAULT_S)):
        if delays := [each.delay_s for each in judgement.faults if each.right and each.truth.hard == hard]:
            print(f"Time to the verdict, {name}: median {np.median(delays):.0f} s, 95 % {_slowest(delays):.0f} s")
            met &= _slowest(delays) <= target
    return met


def _weak_families(judgement):
    missed = Counter(each.outcome.case.family for each in judgement.faults if not each.right)
    drawn = Counter(each.outcome.case.family for each in judgement.faults)
    wrong = Counter(outcome.case.family for outcome, incident in judgement.wrong if incident.cause != "unknown")
    print("Missed:", ", ".join(f"{name} {count}/{drawn[name]}" for name, count in missed.most_common()) or "none")
    print("Wrong incidents:", ", ".join(f"{name} {count}" for name, count in wrong.most_common()) or "none")


def _baselines(outcomes):
    low, layered = judge(outcomes, _low_utilisation), judge(outcomes, _layer_alerts)
    noticed = sum(any(alert.culprits[0] in each.outcome.slowed_nodes for alert in each.said) for each in low.faults)
    print(f"Baseline, utilisation under 50 %: fires for {noticed} of {len(low.faults)} faults, and names no cause")
    right_layer = sum(any(alert.cause == each.truth.cause for alert in each.said) for each in layered.faults)
    print(
        f"Baseline, per-layer thresholds: precision {_share(layered.precision())}, recall {_share(layered.recall())}, "
        f"with an incident for each device that alerts; the right layer fires for {right_layer} faults"
    )


def _low_utilisation(outcome):
    return [each for each in outcome.alerts if each.cause == "utilisation"]


def _layer_alerts(outcome):
    return [each for each in outcome.alerts if each.cause != "utilisation"]


def _misses(judgement):
    troubled = {id(outcome): (outcome, "wrong incident") for outcome, _ in judgement.wrong}
    for fault in judgement.faults:
        if not fault.right or fault.delay_s > (HARD_FAULT_S if fault.truth.hard else SLOWDOWN_S):
            troubled[id(fault.outcome)] = fault.outcome, "late" if fault.right else "missed"
    for outcome, trouble in sorted(troubled.values(), key=lambda each: each[0].case.family):
        describe(outcome, trouble)


def describe(outcome, trouble, most_stalls=8):
    print(f"{trouble}: {outcome.setting}: {outcome.case.command(outcome.view)}")
    for truth in outcome.truths:
        felt = f"felt from {truth.felt - BEGAN}" if truth.felt else "never felt"
        print(f"    true {_what(truth)}, {felt}, jobs {' '.join(truth.lost_gpu_seconds)}, aggressor {truth.aggressor}")
    normal = {"idle": outcome.on_demand}
    for stall in [each for each in outcome.stalls if each.job not in normal.get(each.cause, ())][:most_stalls]:
        blame = f"{len(stall.culprits)} culprits, not measured {stall.not_measured}"
        print(f"    said {_what(stall)}, found {stall.detected - BEGAN:.0f}, job {stall.job}, {blame}")


def _what(each):
    span = f"{each.start - BEGAN:.0f}-{each.end - BEGAN:.0f}"
    return f"{each.cause} {each.part_kind or '-'} {each.part or '-'} {span}, loss {_share(each.lost_fraction)}"


def _slowest(delays):
    return np.percentile(delays, 95) if delays else math.nan


def _reach(scores, target):
    return all(score is None or score >= target for score in scores)


def _share(value):
    return "-" if value is None else f"{value:.3f}"
