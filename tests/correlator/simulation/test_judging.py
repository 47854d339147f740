"""The benchmark's scoring must be able to fail."""

from dataclasses import replace

import pytest

from tests.benchmarks._accuracy.judging import judge
from tests.benchmarks._accuracy.trial import Outcome, Verdict
from tests.support.truth import Truth

TRUTH = Truth("network", "leaf", "leaf01", ("gpu01",), None, False, 100, 200, 105, 0.4, {"1": 300.0, "2": 100.0})
RIGHT = Verdict("1", "network", "leaf", "leaf01", 104, 200, 117, ["gpu01"])


def scores(*stalls, truth=TRUTH):
    judgement = judge([Outcome(None, "whole", truths=[truth], stalls=list(stalls), on_demand={"9"})])
    return judgement.precision(), judgement.recall()


@pytest.mark.parametrize(
    "change", [{"cause": "storage"}, {"part": "leaf02"}, {"job": "3"}, {"start": 250, "end": 300}, {"part": None}]
)
def test_a_wrong_verdict_costs_precision_and_recall(change):
    assert scores(RIGHT) == (1, 1)
    assert scores(replace(RIGHT, **change)) == (0, 0)


def test_overlapping_stalls_on_one_part_are_one_incident():
    wrong = replace(RIGHT, part="leaf02")
    assert scores(RIGHT, replace(RIGHT, job="2"), wrong, replace(wrong, job="2")) == (0.5, 1)


def test_a_jobs_own_fault_may_blame_no_node():
    own = {"cause": "imbalance", "part_kind": None, "part": None}
    truth = replace(TRUTH, **own, nodes=())
    assert scores(replace(RIGHT, **own, culprits=[]), truth=truth) == (1, 1)
    assert scores(replace(RIGHT, **own), truth=truth) == (0, 0)


def test_checkpoints_and_idle_notebooks_are_no_incidents_but_idle_training_is():
    assert scores(RIGHT, replace(RIGHT, cause="checkpoint"), replace(RIGHT, cause="idle", job="9")) == (1, 1)
    assert scores(RIGHT, replace(RIGHT, cause="idle", job="3")) == (0.5, 1)
