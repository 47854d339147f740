"""The benchmark's scoring must be able to fail."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks._accuracy import baselines, ledger_score
from tests.benchmarks._accuracy.judging import false_incidents, judge
from tests.benchmarks._accuracy.results import IncidentOfJob, Outcome, Verdict
from tests.benchmarks._accuracy.true_ledger import TrueLedger
from tests.support.truth import Truth

TRUTH = Truth("network", "leaf", "leaf01", ("gpu01",), None, "sudden", 100, 200, 105, 0.4, {"1": 300.0, "2": 100.0})
RIGHT = Verdict("1", "network", "leaf", "leaf01", 104, 200, 117, ["gpu01"])
NO_PART = Verdict("1", "network", None, None, 104, 200, 117)
# Job 5 waits for its loaders all the time, and saves from second 150 to second 160.
SAVES = np.repeat([0, 1, 0], [150, 10, 140])
LEDGER = TrueLedger(routine={("5", "cpu"): np.full(300, 0.3), ("5", "checkpoint"): SAVES})


def scores(*stalls, truth=TRUTH):
    judgement = judge([Outcome(None, "whole", truths=[truth], stalls=list(stalls), on_demand={"9"}, ledger=LEDGER)])
    return judgement.precision(), judgement.recall()


@pytest.mark.parametrize(
    "change",
    [
        {"cause": "storage"},
        {"part": "leaf02"},
        {"job": "3"},
        {"start": 250, "end": 300},
        {"part": None},
        {"chronic": True},
    ],
)
def test_a_wrong_verdict_costs_precision_and_recall(change):
    assert scores(RIGHT) == (1, 1)
    assert scores(replace(RIGHT, **change)) == (0, 0)


def test_overlapping_stalls_on_one_part_are_one_incident():
    wrong = replace(RIGHT, part="leaf02")
    assert scores(RIGHT, replace(RIGHT, job="2"), wrong, replace(wrong, job="2")) == (0.5, 1)


def test_a_jobs_own_fault_may_blame_no_node():
    truth = replace(TRUTH, cause="imbalance", part_kind=None, part=None, nodes=())
    assert scores(replace(NO_PART, cause="imbalance"), truth=truth) == (1, 1)
    assert scores(replace(NO_PART, cause="imbalance", culprits=["gpu01"]), truth=truth) == (0, 0)


def test_chronic_waiting_with_no_part_must_be_called_chronic():
    truth = replace(TRUTH, part_kind=None, part=None, nodes=(), onset="from the start", chronic=True)
    assert scores(replace(NO_PART, chronic=True), truth=truth) == (1, 1)
    assert scores(NO_PART, truth=truth) == (0, 0)


def test_a_notice_of_a_part_that_could_be_named_is_a_miss_but_not_false():
    assert scores(replace(NO_PART, chronic=True), truth=replace(TRUTH, onset="from the start")) == (None, 0)


@pytest.mark.parametrize(
    ("change", "precision"),
    [
        ({"cause": "unknown"}, 1),
        ({"cause": "unknown", "job": "3"}, 0.5),
        ({"cause": "unknown", "start": 250, "end": 300}, 0.5),
        ({"cause": "idle", "job": "9"}, 1),
        ({"cause": "idle", "job": "3"}, 0.5),
        ({"cause": "cpu", "job": "5", "chronic": True}, 1),
        ({"cause": "cpu", "job": "5"}, 0.5),
        ({"cause": "storage", "job": "5", "chronic": True}, 0.5),
        ({"cause": "checkpoint", "job": "5", "start": 149, "end": 161}, 1),
        ({"cause": "checkpoint", "job": "5", "start": 200, "end": 210}, 0.5),
        ({"cause": "checkpoint", "job": "5", "start": 149, "end": 161, "part": "nfs01:/scratch"}, 0.5),
    ],
)
def test_another_stall_is_false_unless_the_job_truly_waits(change, precision):
    assert scores(RIGHT, replace(NO_PART, **change)) == (precision, 1)


@pytest.mark.parametrize(
    ("change", "false"), [({}, 0), ({"severity": "warning"}, 1), ({"cause": "storage"}, 1), ({"job": None}, 1)]
)
def test_on_healthy_load_only_a_notice_of_true_waiting_is_right(change, false):
    incident = replace(IncidentOfJob("a", "notice", "cpu", "5", 0, 300), **change)
    assert len(false_incidents(Outcome(None, "whole", ledger=LEDGER, incidents=[incident]))) == false


def test_ledger_errors_of_two_jobs_do_not_cancel():
    true = TrueLedger(gpu_seconds={(job, state): (40, 60) for job in "12" for state in ("working", "underused")})
    booked = Counter({("1", "working"): 100, ("2", "underused"): 70, ("2", "working"): 30})
    assert ledger_score.misbooked(Outcome(None, "whole", ledger=true, booked=booked)) == {"1": 40, "2": 10}


def test_the_baseline_is_right_when_it_alerts_on_the_right_node(capsys):
    alerts = [Verdict(None, "network", "node", node, 120, 150, 150) for node in ("gpu01", "gpu02")]
    nodes = {"1": {"gpu01", "gpu02"}, "2": set()}
    baselines.print_scores([Outcome(None, "whole", truths=[TRUTH], alerts=alerts, job_nodes=nodes)])
    assert "precision 0.500, recall 1.000" in capsys.readouterr().out
