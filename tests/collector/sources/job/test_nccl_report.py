"""NCCL's answers in each of its formats. All are constructed."""

from contextlib import suppress

import pytest
from hypothesis import given

from stallscope_collector.sources.job.nccl import json_format, text_format
from tests.collector.nodes import filled
from tests.support.damage import damaged
from tests.support.nccl_ras import CURRENT, Rank, status

OLDEST, TEXT = (2, 24, 3), (2, 27, 7)
each_format = pytest.mark.parametrize("version", [OLDEST, TEXT, (2, 28, 9), CURRENT], ids=str)


def world(size=16, **changes):
    """A keyword such as `r5` changes that rank."""
    ranks = (Rank(f"192.0.2.{n // 8 + 1}", 100 + n, n % 8, 50) for n in range(size))
    return [rank._replace(**changes.get(f"r{n}", {})) for n, rank in enumerate(ranks)]


def parse(text):
    return [filled(row) for row in (json_format if text.startswith("{") else text_format).parse(text).rows("job")]


def suspects(version, *communicators):
    return [(row.get("rank"), row["status"]) for row in parse(status(communicators, version))[1:]]


@each_format
def test_a_job_in_step_has_no_suspect(version):
    [row] = parse(status([world()], version))
    assert row.items() >= {"ranks": 16, "communicators": 1, "missing": 0, "failed": 0, "behind": 0}.items()
    assert row["version"] == "{}.{}.{}".format(*version)


@each_format
def test_the_rank_that_is_behind_is_named(version):
    summary, rank = parse(status([world(r13={"all_reduces": 48})], version))
    assert summary["behind"] == 1
    assert rank == {"workload": "job", "rank": 13, "address": "192.0.2.2", "pid": 113, "gpu_index": 5} | {
        "status": "behind",
        "behind_by": 2,
        "operation": "collective" if version == OLDEST else "AllReduce",
    }


@each_format
@pytest.mark.parametrize("fault", ["unresponsive", "dead", "failed"])
def test_a_rank_that_is_gone_comes_before_those_that_are_behind(version, fault):
    ranks = world(r2={"all_reduces": 0}, r3={"all_reduces": 0}, r9={"fault": fault})
    assert suspects(version, ranks) == [(9, fault), (2, "behind"), (3, "behind")]


def test_a_rank_that_has_left_a_communicator_is_not_gone():
    assert suspects(CURRENT, world(r3={"fault": "left"})) == []


def test_a_rank_that_waits_elsewhere_is_a_victim_and_ranks_keep_their_global_numbers():
    """Rank 9 holds up rank 8 in their pair, so rank 8 is late for the whole job's collective too."""
    whole = world(r8={"all_reduces": 49}, r9={"all_reduces": 49})
    pair = world(r9={"all_reduces": 49})[8:10]
    assert suspects(CURRENT, pair, whole) == [(9, "behind"), (8, "blocked")]


def test_a_large_job_gives_few_rows():
    summary, *ranks = parse(status([world(2048, **{f"r{n}": {"all_reduces": n} for n in range(40)})]))
    assert (summary["ranks"], summary["behind"], summary["collectives"]) == (2048, 40, 51)
    assert [row["rank"] for row in ranks] == list(range(16))


@each_format
def test_an_answer_that_is_cut_off_is_refused(version):
    text = status([world(r1={"fault": "dead"})], version)
    with pytest.raises(ValueError, match=r"cut off|truncated"):
        parse(text[: len(text) // 2])


@given(damaged(status([world(3, r1={"fault": "dead"}, r2={"all_reduces": 1})], TEXT)) | damaged(status([world(2)])))
def test_damage_is_refused_or_costs_values(text):
    with suppress(ValueError):
        assert parse(text)[0]["workload"] == "job"
