"""Culprits among many GPUs, on the simulated cluster. The benchmark `accuracy` does this at scale."""

import pytest

from stallscope_correlator.store.query import open_views
from tests.benchmarks._accuracy import cases, judging, trial, views

FAMILIES = (
    *("cooling-loop", "feed-at-limit", "flooded-leaf", "congested-uplink", "slow-server", "stuck-rank"),
    *("narrow-pcie-from-start", "across-sockets", "two-faults", "congested-spine"),
)
BLIND = {"link-down": "network", "slow-disk": "storage", "power-brake": "throttling"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fleet")


@pytest.fixture(scope="module")
def outcomes(folder):
    seen_as = dict.fromkeys(FAMILIES, views.WHOLE) | BLIND
    trials = [(cases.Case("development", family, 0, 4), view) for family, view in seen_as.items()]
    return dict(zip(seen_as, trial.run_in(folder, trials), strict=True))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_fault_is_named_with_its_part_and_nothing_else_is(outcomes, family):
    judged = judging.judge([outcomes[family]])
    assert [bool(fault.right) for fault in judged.faults] == [True] * len(outcomes[family].truths)
    assert judged.wrong == []


def test_the_job_that_floods_a_leaf_is_named_and_none_is_invented(outcomes):
    for family in ("flooded-leaf", "congested-uplink"):
        [fault] = judging.judge([outcomes[family]]).faults
        assert {verdict.aggressor for verdict in fault.right} - {None} == {fault.truth.aggressor} - {None}


def test_the_verdict_gives_the_chain_from_the_origin_to_the_victims(outcomes, folder):
    [truth] = outcomes["cooling-loop"].truths
    with open_views(folder) as stored:
        query = "SELECT evidence[2] FROM stalls WHERE part = ? ORDER BY gpus DESC, lost_gpu_seconds DESC LIMIT 1"
        [(chain,)] = stored.execute(query, [truth.part]).fetchall()
    origin, culprit, victims = chain.split(" → ")
    assert origin.startswith(f"cooling loop {truth.part}: coolant flow fell from")
    assert (culprit.endswith("is slowed by heat"), victims) == (True, "all 32 GPUs of the job lost time")


@pytest.mark.parametrize(("family", "layer"), BLIND.items())
def test_without_its_layer_a_fault_is_unknown_and_says_what_is_missing(outcomes, family, layer):
    [fault] = judging.judge([outcomes[family]]).faults
    assert {verdict.cause for verdict in fault.said} == {"unknown"}
    assert any(word in " ".join(fault.said[0].not_measured) for word in views.LAYERS[layer].words)
