import pytest

from stallscope_correlator.serving.reports.attempts import FoundAttempt
from stallscope_correlator.serving.reports.job_failure import JobFailure
from stallscope_correlator.serving.reports.results import StallRow
from stallscope_correlator.serving.reports.suggestions import suggest
from stallscope_correlator.serving.web import verdict


def stall(cause, part_kind=None):
    part = part_kind and "x"
    return StallRow("7", cause, 60, 150, 70, False, 0.5, 45, 0.9, "slow", [], [], [], "a", 1, 1, part_kind, part, None)


@pytest.mark.parametrize(
    ("gpu_seconds", "expected"),
    [
        (
            {"unmeasured": 9},
            ["No verdict: its GPUs were not read, or were shared in a way that hides each job's work."],
        ),
        ({"startup": 9}, ["It has not begun to compute."]),
        (
            {"working": 10, "unmeasured": 30},
            ["No stall was found in the 0.00278 GPU-hours that were measured.", "Of its time, 75% was not measured."],
        ),
        ({"working": 999, "cpu": 1}, ["It lost under 1% of 0.278 GPU-hours: cpu under 1%."]),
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


def test_the_reply_keeps_a_name_on_one_line_and_ends_with_advice():
    attempt = FoundAttempt("7", "a", 1, 60, 180, "two\nlines", None, None, "completed")
    ledger, stalls = {"working": 75, "idle": 45}, [stall("idle")]

    title, said, listed, advice = verdict.reply(
        attempt, verdict.sentences(ledger, stalls), stalls, suggest(ledger, {}, stalls)
    ).splitlines()
    assert title == 'Job 7 ("two\\nlines"), 1970-01-01 00:01:00 UTC to 1970-01-01 00:03:00 UTC'
    assert ("idle 38%" in said, "1 min 30 s" in listed, "End the job" in advice) == (True, True, True)


@pytest.mark.parametrize(
    ("ledger", "chronic", "stalls", "states"),
    [
        ({"working": 50, "storage": 50}, {}, [stall("storage", "mount")], []),
        ({"working": 50, "storage": 50}, {"storage": 40}, [], ["storage"]),
        ({"working": 55, "checkpoint": 45}, {}, [stall("checkpoint", "mount")], []),
        ({"working": 20, "checkpoint": 30, "underused": 49, "cpu": 1}, {}, [], ["underused", "checkpoint"]),
        ({"working": 93, "underused": 7}, {}, [], []),
        ({"unmeasured": 990, "startup": 10}, {}, [], ["startup"]),
    ],
)
def test_an_owner_is_advised_only_on_what_is_theirs_and_large(ledger, chronic, stalls, states):
    assert [each.state for each in suggest(ledger, chronic, stalls)] == states


def test_underused_time_is_no_loss():
    first, second = verdict.sentences({"underused": 2700, "working": 900}, [])
    assert (first.startswith("No stall"), "underused for 75%" in second) == (True, True)


@pytest.mark.parametrize("sign", ["hang: hung: GPU 0 on n1 is idle, and the others wait", "xid 13"])
def test_what_came_before_a_failure_says_its_kind_and_its_node_once(sign):
    said = JobFailure("failed", "unknown", 60, 1, sign, "n1", None, None).sentence
    assert (said.count(" on n1"), "hang" in said, "not known" in said) == (1, False, True)
