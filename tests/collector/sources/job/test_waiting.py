from itertools import pairwise

import pytest

from tests.collector.nodes import Node
from tests.collector.sources.job.waiting_jobs import BUSY, SLOWED, STOPPED, card, seconds

THREADS = {"/proc/10/task/10/wchan": "do_poll"}
STACKS = {"python_stacks": {"10": {"rank": 0, "frames": [{"name": "main", "filename": "/t.py", "line": 1}]}}}


def looked_at(cards):
    return [second for second, node in enumerate(seconds(Node(), cards, THREADS)) if node.table("job_threads")]


def asked_at(cards):
    ticks = seconds(Node(stacks={"enabled": True}), cards, answers=STACKS)
    return [second for second, node in enumerate(ticks) if node.table("rank_stack")]


@pytest.mark.parametrize(
    ("each", "waits"),
    [
        pytest.param(BUSY, False, id="busy"),
        pytest.param(SLOWED, True, id="low utilisation"),
        pytest.param(card(100, 40, 430), True, id="spinning, by SM activity"),
        pytest.param(card(100, None, 350), True, id="spinning, by power"),
        pytest.param(card(100, None, 650), False, id="busy, by power"),
        pytest.param(card(100, 90, 350), False, id="light work"),
    ],
)
def test_what_counts_as_waiting(each, waits):
    assert bool(looked_at([each] * 3)) == waits


def test_one_dip_is_ignored_and_a_wait_is_followed_until_just_after_its_end():
    assert looked_at([BUSY, STOPPED, *[BUSY] * 5, *[SLOWED] * 3, *[BUSY] * 6]) == list(range(8, 13))


def test_a_job_that_always_waits_is_asked_ever_more_rarely():
    times = asked_at([SLOWED] * 440)
    assert 6 <= times[0] <= 10
    assert [later - earlier for earlier, later in pairwise(times)] == [60, 120, 240]


def test_it_is_asked_again_when_it_stops_altogether():
    assert 305 <= asked_at([SLOWED] * 300 + [STOPPED] * 15)[-1] <= 310


def test_no_job_is_asked_twice_in_a_minute_or_for_a_short_pause():
    assert min(later - earlier for earlier, later in pairwise(asked_at(([STOPPED] * 12 + [BUSY] * 8) * 9))) >= 60
    assert asked_at(([STOPPED] * 4 + [BUSY] * 7) * 5) == []
