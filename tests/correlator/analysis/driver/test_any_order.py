"""However rows and scheduler records arrive, the results are those of one undisturbed run."""

import os
from collections import Counter

import pytest

from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.store.database import Snapshot
from tests.support.reanalysis import Counted, Disorder, differences, results, undisturbed

SEEDS = range(int(os.environ.get("SEEDS", "1")))
"""Try more of them after a change to the driver."""


@pytest.fixture
def expected(tmp_path_factory):
    return undisturbed(tmp_path_factory.getbasetemp() / "undisturbed")


def test_the_cluster_has_stalls_on_a_shared_part_and_turnover(tmp_path_factory, expected):
    queries = {"stalls": "SELECT cause, part_kind FROM stalls", "jobs": "SELECT DISTINCT job FROM ledger"}
    found = results(tmp_path_factory.getbasetemp() / "undisturbed", queries)
    assert Counter(found["stalls"]) >= Counter([("storage", "mount"), ("storage", "mount"), ("power", "node")])
    assert len(found["jobs"]) > 25


def test_in_order_nothing_is_rerun(expected, tmp_path):
    def is_never_behind():
        assert not Snapshot.of(tmp_path).manifest.reruns

    found = Disorder(0, late_nodes=0).deliver(tmp_path, restarts=0, each_cycle=is_never_behind)
    assert not differences(found, expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_late_twice_shuffled_and_across_restarts(seed, expected, tmp_path):
    def no_second_is_booked_twice():
        most = {"ms": "SELECT max(ms) FROM (SELECT sum(gpu_ms) AS ms FROM ledger GROUP BY time, job, node)"}
        assert (results(tmp_path, most)["ms"][0][0] or 0) <= 8 * 60_000

    assert not differences(Disorder(seed).deliver(tmp_path, each_cycle=no_second_is_booked_twice), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_with_reruns_on_their_own_thread(seed, expected, tmp_path):
    assert not differences(Disorder(1000 + seed).deliver(tmp_path, threaded=True), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_in_shards(seed, expected, tmp_path, monkeypatch):
    workers = Counted(slots=2)
    monkeypatch.setattr("stallscope_correlator.app.pipeline.Shards", lambda *_: Shards(lambda: workers))
    assert not differences(Disorder(2000 + seed).deliver(tmp_path, restarts=1), expected)
    assert workers.tasks > 20
