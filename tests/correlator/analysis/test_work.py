"""Measures of work other than a GPU's own, fresh counters. All scenes are constructed."""

import dataclasses

from stallscope_collector.tables.progress import Progress
from tests.support.scenes import WORKLOAD, adding, between, gaps, judge, only_stall, phase


def counting(seconds, done, **requests):
    return adding(seconds, Progress(workload=WORKLOAD, interval_ms=1000, unit="tokens", done=done, **requests))


def test_the_jobs_own_count_wins_over_its_gpus():
    stall = only_stall(judge(counting(phase("lm", 40), 1000) + counting(phase("lm", 30), 600)), "unknown", 40, 70, 0.4)
    assert stall.evidence[0].endswith("by the job's own count")


def test_a_count_that_stands_still_while_the_gpus_work_is_evaluation():
    assert judge(counting(phase("lm", 40), 1000) + counting(phase("lm", 60), 0)).stalls == []


def test_a_count_that_stands_still_while_the_gpus_spin_is_a_hang():
    only_stall(judge(counting(phase("nccl", 40), 1000) + counting(phase("hung", 30), 0)), "hang", 40, 70)


def test_a_count_that_moves_only_now_and_then_gives_way_to_the_gpus():
    scene = between("resnet", phase("slow disk", 30))
    logged = [counting([rows], 0 if second % 8 else 500)[0] for second, rows in enumerate(scene)]
    assert only_stall(judge(logged), "storage", 40, 70, 0.65).evidence[0].endswith("GPU activity")


def test_a_server_with_an_empty_queue_is_not_stalled():
    busy = counting(phase("lm", 40), 1000, queued=5, running=8)
    quiet = counting(phase("lm", 30, gpu=gaps(0.2)), 200, queued=0, running=1)
    assert judge(busy + quiet + counting(phase("idle", 30), 0, queued=0, running=0)).stalls == []


def test_a_server_with_queued_requests_and_no_progress_is_hung():
    scene = counting(phase("lm", 40), 1000, queued=5, running=8) + counting(phase("idle", 30), 0, queued=40, running=8)
    assert "requests queued: 40 (normal 5)" in only_stall(judge(scene), "hang", 40, 70).evidence


def test_gpu_readings_that_refresh_every_30_seconds_give_one_stall_and_less_confidence():
    scene = phase("resnet", 50) + phase("slow disk", 45) + phase("resnet", 60)
    readings = [next(row for row in rows if row.table == "gpu") for rows in scene]
    cached = [
        [row for row in rows if row.table != "gpu"]
        + [dataclasses.replace(readings[second - second % 30], activity_age_ms=second % 30 * 1000)]
        for second, rows in enumerate(scene)
    ]
    stall = only_stall(judge(cached), "storage", 60, 120)
    assert ("fresh_gpu_readings" in stall.not_measured, stall.confidence) == (True, 0.68)
