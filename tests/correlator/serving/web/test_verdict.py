import pytest

from stallscope_correlator.serving.reports.attempts import FoundAttempt
from stallscope_correlator.serving.reports.results import Stall
from stallscope_correlator.serving.web import verdict


def stall(cause, part_kind=None):
    part = part_kind and "x"
    return Stall("7", cause, 60, 150, 70, False, 0.5, 45, 0.9, "slow", [], [], [], "a", 1, 1, part_kind, part, None)


@pytest.mark.parametrize(
    ("gpu_seconds", "expected"),
    [
        ({"unmeasured": 9}, ["No verdict: its GPUs were shared, split by MIG, or not read by an agent."]),
        ({"startup": 9}, ["It has not begun to compute."]),
        (
            {"working": 10, "unmeasured": 30},
            ["No stall was found in the 10 GPU-seconds that were measured.", "Of its time, 75% was not measured."],
        ),
        ({"working": 999, "cpu": 1}, ["It lost under 1% of 1,000 GPU-seconds: cpu under 1%."]),
    ],
)
def test_what_was_not_measured_is_never_called_healthy(gpu_seconds, expected):
    assert verdict.sentences(gpu_seconds, []) == expected


@pytest.mark.parametrize(
    ("costliest", "words"),
    [
        (stall("storage"), "points to the cluster"),
        (stall("checkpoint", "mount"), "points to the cluster"),
        (stall("straggler", "gpu"), "points to the cluster"),
        (stall("cpu", "node"), "may be the job's own or the cluster's"),
        (stall("unknown"), "may be the job's own or the cluster's"),
        (stall("imbalance"), "points to the job itself"),
    ],
)
def test_it_says_whose_the_stall_is(costliest, words):
    assert words in verdict.sentences({costliest.cause: 45}, [costliest])[1]


def test_the_reply_advises_a_user_only_on_what_is_theirs():
    attempt = FoundAttempt("7", "a", 1, 60, 180, "two\nlines", None, None, "completed")

    assert verdict.reply(attempt, {"working": 75, "idle": 45}, [stall("idle")]).splitlines() == [
        'Job 7 ("two\\nlines"), 1970-01-01 00:01:00 UTC to 1970-01-01 00:03:00 UTC',
        "It lost 38% of 120 GPU-seconds: idle 38%. "
        "The costliest stall points to the job itself: slow, with confidence 90%.",
        "- From 1970-01-01 00:01:00 UTC, 50% of progress lost for 1 min 30 s: slow.",
        "What may help: End the job if it no longer needs its GPUs.",
    ]
    assert "What may help" not in verdict.reply(attempt, {"storage": 45}, [stall("storage")])
