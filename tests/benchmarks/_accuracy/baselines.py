"""Fixed thresholds, as operators run them today. An alert names a node, and is scored by that node."""

from pathlib import Path

from tests.benchmarks._accuracy.judging import incidents
from tests.benchmarks._accuracy.results import Verdict
from tests.support.truth import FELT

QUERY = Path(__file__).with_suffix(".sql").read_text()
ALERT_S = 30
UTILISATION = "utilisation"


def alerts(connection):
    for node, cause, start in connection.execute(QUERY).fetchall():
        yield Verdict(None, cause, "node", node, start, start + ALERT_S, start + ALERT_S, [node])


def print_scores(outcomes):
    faults = noticed = found = wrong = 0
    for outcome in outcomes:
        low, layered = _fired(outcome)
        for truth in (each for each in outcome.truths if each.lost_fraction >= FELT):
            faults += 1
            noticed += any(each.about(truth) and each.verdicts[0].part in _slowed(outcome, truth) for each in low)
            found += any(_is_right(each, outcome, truth) for each in layered)
        for incident in layered:
            wrong += not any(_is_right(incident, outcome, truth) for truth in outcome.truths)
    print(f"Baseline, utilisation under 50 %: fires for {noticed} of {faults} faults, and names no cause")
    precision, recall = found / max(found + wrong, 1), found / max(faults, 1)
    print(f"Baseline, thresholds for each layer and for hangs, by node: precision {precision:.3f}, recall {recall:.3f}")


def print_false_alerts(outcomes):
    for index, name in enumerate(("utilisation under 50 %", "thresholds for each layer and for hangs")):
        print(f"  baseline, {name}: {sum(len(_fired(each)[index]) for each in outcomes)}")


def _fired(outcome):
    found = incidents(outcome.alerts)
    return [each for each in found if each.cause == UTILISATION], [each for each in found if each.cause != UTILISATION]


def _is_right(incident, outcome, truth):
    """Any node of the job will do for a hang, and for a fault that lies on no node."""
    nodes = truth.nodes if truth.nodes and truth.cause != "hang" else _slowed(outcome, truth)
    return incident.cause == truth.cause and bool(incident.about(truth)) and incident.verdicts[0].part in nodes


def _slowed(outcome, truth):
    return {node for job in truth.lost_gpu_seconds for node in outcome.job_nodes[job]}
