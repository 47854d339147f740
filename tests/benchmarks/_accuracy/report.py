"""Prints each part's figures. Each function returns whether its targets are met, and its share of the headline."""

import math
from collections import Counter

import numpy as np

from tests.benchmarks._accuracy import baselines, ledger_score, scraped, views
from tests.benchmarks._accuracy.judging import false_incidents, is_routine, judge
from tests.benchmarks._accuracy.mistakes import LATE_S

OVERALL, EACH_CAUSE = 0.97, 0.90
SCRAPED_PRECISION, SCRAPED_RECALL = 0.95, 0.90
MOST_MISLED = 0.02


def faults(outcomes):
    judgement = judge(outcomes)
    injected = sum(len(each.truths) for each in outcomes)
    print(f"\n{injected} faults, of which {len(judgement.faults)} cost a job 10 % or more")
    met = [_by_cause(judgement), _by_onset(judgement), ledger_score.print_table(outcomes)[0]]
    blamed = [each for each in judgement.faults if each.truth.aggressor]
    named = sum(any(verdict.aggressor == each.truth.aggressor for verdict in each.right) for each in blamed)
    invented = sum(any(v.aggressor for v in each.right) for each in judgement.faults if not each.truth.aggressor)
    print(f"\nAggressor named in {named} of {len(blamed)} faults that had one, and in {invented} that had none")
    baselines.print_scores(outcomes)
    return all(met) and _reach((judgement.precision(), judgement.recall()), OVERALL), scores(judgement)


def healthy(outcomes):
    days = sum(each.node_days for each in outcomes)
    false = Counter(incident.cause for each in outcomes for incident in false_incidents(each))
    stalls = Counter(stall.cause for _, incident in judge(outcomes).wrong for stall in incident.verdicts)
    notices = Counter(v.cause for each in outcomes for v in each.stalls if v.chronic and is_routine(each, v))
    print(f"\nHealthy load: {false.total()} false incidents in {days:.1f} node-days {dict(false) or ''}")
    if not false:
        print(f"  so fewer than {-math.log(0.05) / days * 100:.1f} in 100 node-days, with 95 % confidence")
    print(f"  false stalls, whether or not they became incidents: {stalls.total()} {dict(stalls) or ''}")
    print(f"  right chronic stalls: {notices.total()} {dict(notices) or ''}")
    baselines.print_false_alerts(outcomes)
    met, share = ledger_score.print_table(outcomes)
    return met and not false, f"{false.total()} false incidents in {days:.0f} node-days, {share:.1%} misbooked"


def layers(outcomes):
    judgement = judge(outcomes)
    answers = Counter((each.outcome.view, _answer_without_layer(each)) for each in judgement.faults)
    kinds = "unknown, named", "still its cause", "unknown, unnamed", "nothing", "another cause"
    print(f"\n{'Layer removed':16}" + "".join(f"{kind:>18}" for kind in kinds))
    for layer in views.LAYERS:
        print(f"{layer:16}" + "".join(f"{answers[layer, kind]:>18}" for kind in kinds))
    misled, unnamed = (sum(answers[layer, kind] for layer in views.LAYERS) for kind in (kinds[4], kinds[2]))
    share = misled / max(len(judgement.faults), 1)
    return share < MOST_MISLED and not unnamed, f"another cause in {share:.1%} with a layer removed"


def dcgm(outcomes):
    judgement = judge(outcomes)
    delays = [each.delay_s for each in judgement.faults if each.right and each.truth.onset in LATE_S]
    print(
        f"\nGPUs seen only through stock dcgm-exporter fields at 30 s, other layers as before, {len(judgement.faults)} "
        f"faults: {scores(judgement)}, 95 % of verdicts on sudden faults within {_slowest(delays):.0f} s"
    )
    return True, f"recall {_share(judgement.recall())} on stock dcgm-exporter"


def prometheus(outcomes):
    met, headlines = True, []
    for view, scrape_s in scraped.VIEWS.items():
        own = [each for each in outcomes if each.view == view]
        faulty, sound = [each for each in own if each.truths], [each for each in own if not each.truths]
        shown = judge([each for each in faulty if each.can_be_shown])
        print(
            f"\nPrometheus alone at {scrape_s} s. {len(shown.faults)} faults that its series can show: {scores(shown)}"
        )
        _by_cause(shown)
        _by_onset(shown)
        for name, is_complete in (("stock", False), ("advised", True)):
            some = [e for e in faulty if e.can_be_shown and scraped.site(e.case, view).is_complete == is_complete]
            print(f"  with {name} exporters: {scores(judge(some))}")
        print(f"  with the faults that are too short or cannot be shown: {scores(judge(faulty))}")
        false = Counter(incident.cause for each in sound for incident in false_incidents(each))
        alarms = f"{false.total()} false incidents in {sum(each.node_days for each in sound):.0f} node-days"
        print(f"  healthy load: {alarms} {dict(false) or ''}")
        ledger_score.print_table(own)
        met &= _reach([shown.precision()], SCRAPED_PRECISION) and _reach([shown.recall()], SCRAPED_RECALL) and not false
        headlines.append(f"{scores(shown)} and {alarms} from Prometheus at {scrape_s} s")
    return met, "; ".join(headlines)


def scores(judgement):
    return f"precision {_share(judgement.precision())}, recall {_share(judgement.recall())}"


def costs(outcomes):
    gpu_seconds = sum(each.gpu_seconds for each in outcomes)
    simulating, analysing = (sum(getattr(each, work) for each in outcomes) for work in ("simulating_s", "analysing_s"))
    return f"CPU for {gpu_seconds / 3600:.0f} GPU-hours: {simulating:.0f} s to simulate, {analysing:.0f} s to analyse"


def _answer_without_layer(fault):
    causes = {each.cause for each in fault.said + fault.right}
    if causes - {fault.truth.cause, "unknown"}:
        return "another cause"
    if "unknown" not in causes:
        return "still its cause" if causes else "nothing"
    missing = " ".join(name for each in fault.said for name in each.not_measured).lower()
    named = any(word in missing for word in views.LAYERS[fault.outcome.view].words)
    return "unknown, named" if named else "unknown, unnamed"


def _by_cause(judgement):
    def answer(fault):
        if any(each.cause == fault.truth.cause for each in fault.said):
            return "wrong part"
        return fault.said[0].cause if fault.said else "nothing"

    print(f"{'':12}{'faults':>8}{'precision':>10}{'recall':>10}  said instead")
    met = True
    for cause in sorted({each.truth.cause for each in judgement.faults} | {each.cause for _, each in judgement.wrong}):
        own = [each for each in judgement.faults if each.truth.cause == cause]
        instead = Counter(answer(each) for each in own if not each.right)
        both = judgement.precision(cause), judgement.recall(cause)
        print(f"{cause:12}{len(own):>8}{_share(both[0]):>10}{_share(both[1]):>10}  {dict(instead) or ''}")
        met &= not own or _reach(both, EACH_CAUSE)
    return met


def _by_onset(judgement):
    print(f"\n{'Onset':16}{'faults':>8}{'recall':>10}  time to the verdict")
    met = True
    for onset in sorted({each.truth.onset for each in judgement.faults}):
        own = [each for each in judgement.faults if each.truth.onset == onset]
        delays = [each.delay_s for each in own if each.right]
        times = f"median {np.median(delays):.0f} s, 95 % {_slowest(delays):.0f} s" if delays else ""
        print(f"{onset:16}{len(own):>8}{_share(len(delays) / len(own)):>10}  {times}")
        met &= onset not in LATE_S or _slowest(delays) <= LATE_S[onset]
    return met


def _slowest(delays):
    return np.percentile(delays, 95) if delays else math.nan


def _reach(figures, target):
    return all(figure is None or figure >= target for figure in figures)


def _share(value):
    return "-" if value is None else f"{value:.3f}"
