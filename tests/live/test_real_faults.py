"""Real faults on the real kernel, seen by a node whose clock is 90 s behind. Only NVML is a stand-in."""

import pytest

from tests.live.experiment import CLOCK_BEHIND_S, JOB, conduct
from tests.live.rig.services import NODE
from tests.support.commands import sql

pytestmark = [pytest.mark.slow, pytest.mark.alone]
each_cause = pytest.mark.parametrize("cause", ["storage", "network", "cpu"])

EDGE_S = 4


@pytest.fixture(scope="module")
def outcome(root, nvml_library, tmp_path_factory):
    return conduct(tmp_path_factory.mktemp("faults"), nvml_library)


@pytest.fixture(scope="module")
def stalls(outcome):
    return sql("SELECT *, epoch(start_time) AS start, epoch(end_time) AS end FROM stalls ORDER BY start", outcome.data)


def stall_of(cause, stalls):
    found = [stall for stall in stalls if stall["cause"] == cause]
    assert len(found) == 1, stalls
    return found[0]


def test_each_fault_is_one_stall_with_its_cause(stalls):
    assert [(stall["job"], stall["cause"], stall["culprits"]) for stall in stalls] == [
        (JOB, "storage", [NODE]),
        (JOB, "network", [NODE]),
        (JOB, "cpu", [NODE]),
    ]


@each_cause
def test_stall_lines_up_with_the_true_clock(outcome, stalls, cause):
    stall = stall_of(cause, stalls)
    assert (stall["start"], stall["end"]) == pytest.approx(outcome.faults[cause], abs=EDGE_S)


@each_cause
def test_loss_is_what_the_step_log_shows(outcome, stalls, cause):
    true_loss = outcome.true_loss(outcome.faults[cause])
    assert true_loss > 0.3, "the rig's fault hardly slowed the job"
    assert stall_of(cause, stalls)["lost_fraction"] == pytest.approx(true_loss, abs=0.1)


@each_cause
def test_ledger_books_the_lost_seconds(outcome, cause):
    phase = outcome.faults[cause]
    [booked] = sql(f"SELECT sum(gpu_ms) / 1000 AS seconds FROM ledger WHERE state = '{cause}'", outcome.data)
    assert booked["seconds"] == pytest.approx(outcome.true_loss(phase) * (phase.end - phase.start), rel=0.2)


def test_healthy_phases_are_all_work(outcome):
    for start, end in outcome.healthy:
        query = f"SELECT DISTINCT state FROM timeline WHERE epoch(time) BETWEEN {start + EDGE_S} AND {end - EDGE_S}"
        assert sql(query, outcome.data) == [{"state": "working"}]


def test_agent_reports_how_far_its_clock_is_behind(outcome):
    query = "SELECT min(clock_offset_ms) AS least, max(clock_offset_ms) AS most FROM agent"
    [offsets] = sql(query, outcome.data)
    assert list(offsets.values()) == pytest.approx([CLOCK_BEHIND_S * 1000] * 2, abs=1000)
