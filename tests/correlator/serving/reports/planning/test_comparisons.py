"""Reports compare only like with like, and take means only over time that has data."""

import pytest

from tests.support.planning import booked, job, node, pick, printed, report, words, write

RUNS = job("1", 0, 4)
LATE = ("--from", "2026-03-02 02:00", "--to", "2026-03-02 04:00")


def test_goodput_is_not_compared_across_the_change_in_its_meaning(tmp_path):
    ledger = [*booked(RUNS, 0, 2, "working", 4), *booked(RUNS, 2, 3, "working", 5), *booked(RUNS, 3, 4, "underused", 5)]
    write(tmp_path, *RUNS, ledger=ledger)
    said = words("goodput", tmp_path, *LATE)
    assert ("not compared with the time before" in said, "after" in said) == (True, False)
    assert pick(report("goodput", tmp_path, "--by", "cluster"), "goodput_pct", "at_least_pct", "at_most_pct") == [
        (50, 25, 75)
    ]
    assert pick(report("goodput", tmp_path, "--by", "hour"), "goodput_pct", "underused_pct", "definition") == [
        *[(100, None, "with waiting")] * 2,
        (100, 0, "without waiting"),
        (0, 100, "without waiting"),
    ]
    for name in "goodput", "usage", "losses", "waste", "fixes":
        assert ("changed their meaning" in words(name, tmp_path)) == bool(report(name, tmp_path))
    assert "changed their meaning" not in words("usage", tmp_path, *LATE)
    assert "by earlier rules" in printed("goodput", tmp_path, "--format", "html")


def test_time_from_earlier_rules_is_not_said_to_have_nothing_underused(tmp_path):
    write(tmp_path, *RUNS, ledger=[*booked(RUNS, 0, 3, "working", 4), *booked(RUNS, 3, 4, "idle", 4)])
    for name in "usage", "waste":
        assert pick(report(name, tmp_path, "--by", "day"), "idle_gpu_hours", "underused_gpu_hours") == [(8, None)]
    assert "Rules before 5" in words("usage", tmp_path)


@pytest.mark.parametrize(("begins", "gpus", "compared"), [(119 / 60, 8, False), (0, 0.5, False), (0.5, 8, True)])
def test_a_time_before_that_holds_little_is_not_compared_with(tmp_path, begins, gpus, compared):
    before, now = job("1", begins, 2, gpus), job("2", 2, 4)
    write(tmp_path, *before, *now, ledger=[*booked(before, begins, 2, "idle", 5), *booked(now, 2, 4, "working", 5)])
    assert ("after 0%" in words("goodput", tmp_path, *LATE)) == compared


def test_means_leave_out_the_time_before_between_and_after_the_data(tmp_path):
    first, second = job("1", 0, 2), job("2", 24 * 9, 24 * 9 + 2)
    write(tmp_path, *first, *second, ledger=booked(second, 24 * 9, 24 * 9 + 1, "storage", 5))
    year = ("--from", "2026", "--to", "2027")
    assert pick(report("demand", tmp_path, *year), "running_gpus") == [(8,)]
    assert pick(report("goodput", tmp_path, *year), "allocated_gpus") == [(8,)]
    assert pick(report("losses", tmp_path, *year), "lost_gpus") == [(8,)]
    assert "allocated: 8 GPUs" in printed("capacity", tmp_path, *year, "--format", "html")


def test_a_cluster_that_is_known_to_be_empty_counts(tmp_path):
    write(tmp_path, node("n1", 0, 48), *job("1", 0, 12))
    assert pick(report("demand", tmp_path, "--by", "cluster", "--from", "2026"), "running_gpus") == [(2,)]


def test_goodput_of_both_definitions_lies_within_its_bounds(tmp_path):
    write(tmp_path, *RUNS, ledger=[*booked(RUNS, 0, 2, "idle", 4), *booked(RUNS, 2, 4, "working", 5)])
    rows = report("goodput", tmp_path, "--by", "cluster")
    assert pick(rows, "at_least_pct", "goodput_pct", "at_most_pct") == [(50, 100, 100)]
