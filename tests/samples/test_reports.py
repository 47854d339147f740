"""Public traces of real clusters, against the figures that their authors published or that were measured on them."""

import json
from collections import Counter
from statistics import mean

import polars as pl
import pytest

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store.inbox import recording
from tests.support.planning import query, report, stallscope, write

DAY = 86_400


def imported(folder, *files):
    assert stallscope("import-jobs", *files, "--data", folder).exit_code == 0
    return folder


def total(rows, column):
    return sum(row[column] or 0 for row in rows)


def test_alex_is_the_same_gpu_hours_whole_and_in_pieces(samples, tmp_path):
    imported(tmp_path, samples / "traces/alex/jobs.csv")
    ranges = [("2023-01-01", "2023-02-08 10:17:31"), ("2023-02-08 10:17:31", "2024-01-01")]
    pieces = [report("usage", tmp_path, "--from", since, "--to", until) for since, until in ranges]
    assert [total(rows, "allocated_gpu_hours") > 500 for rows in pieces] == [True, True]
    assert total(pieces[0] + pieces[1], "allocated_gpu_hours") == pytest.approx(3980.04, abs=0.005)
    by_day = report("usage", tmp_path, "--by", "day,user", "--timezone", "Asia/Kolkata")
    assert total(by_day, "allocated_gpu_hours") == pytest.approx(3980.04, abs=0.005)


def test_openb_counts_shares_of_gpus_and_no_wait_for_pods_that_never_ran(samples, tmp_path):
    imported(tmp_path, *sorted((samples / "traces/openb").glob("*.csv")))
    pods = pl.read_csv(samples / "traces/openb/openb_pod_list_default.csv").filter(pl.col("num_gpu") > 0)
    waits = pods["scheduled_time"] - pods["creation_time"]
    assert total(report("usage", tmp_path), "allocated_gpu_hours") == pytest.approx(51_470.7, abs=0.05)
    assert total(report("demand", tmp_path, "--by", "gpu_model"), "installed_gpus") == pytest.approx(6212)
    [row] = report("waits", tmp_path, "--by", "cluster")
    assert (row["never_started"], row["median_wait_s"]) == (waits.null_count(), waits.median())


def test_alex_is_busier_by_gpu_time_than_by_job(samples, tmp_path):
    given, readings = [], []
    for job in pl.read_csv(samples / "traces/alex/jobs.csv").to_dicts():
        start, end = job["start_time"], job["start_time"] + job["duration"]
        same = {"cluster": "alex", "job": str(job["job_id"]), "attempt": start, "start_time": start, "end_time": end}
        # The trace has one mean for each job, which could not be read from a card that the next job takes over.
        cards = [f"{job['job_id']}/{index}" for index in range(job["num_acc"])]
        given += [Job(**same, state="completed"), Grant(**same, node="n", gpus=len(cards), gpu_uuids=cards)]
        minutes = pl.select(time=pl.int_range(start // 60 * 60, end, 60), node=pl.lit("n"))
        readings += [
            minutes.with_columns(gpu=pl.lit(card), utilisation_pct=float(job["acc_utilization_avg"])) for card in cards
        ]
    write(tmp_path, *given, gpu=pl.concat(readings))
    assert [row["utilisation_pct"] for row in report("usage", tmp_path)] == [pytest.approx(71.9, abs=0.05)]
    assert mean(row["utilisation_pct"] for row in report("usage", tmp_path, "--by", "job")) == pytest.approx(
        44.8, abs=0.05
    )


@pytest.fixture(scope="module")
def helios(samples):
    minutes = pl.read_parquet(samples / "traces/helios-earth/vc_minutes_2020-05.parquet")
    return minutes.with_columns(pl.col("time").cast(pl.String).str.to_datetime(), cluster="vc").sort("vc", "time")


def as_records(minutes, folder):
    """Each virtual cluster as one node, and each stretch of steady demand as one job."""

    def stretches(column, state):
        seconds = pl.col("time").dt.epoch("s")
        run = pl.struct("cluster", column, seconds - 60 * pl.int_range(pl.len())).rle_id().alias("run")
        found = minutes.group_by("cluster", run).agg(
            gpus=pl.first(column), start_time=seconds.min(), end_time=seconds.max() + 60
        )
        named = found.with_columns(job=pl.format(state + "{}", "run"), attempt="start_time", node="cluster")
        return named.filter(pl.col("gpus") > 0).with_columns(state=pl.lit(state))

    with recording(folder) as put:
        put(NodeState, stretches("total_gpu_num", "available"))
        put(Job, stretches("pending_gpu_num", "cancelled").rename({"start_time": "submit_time"}))
        put(Job, stretches("running_gpu_num", "completed"))
        put(Grant, stretches("running_gpu_num", "completed"))
    return folder, "--from", "May 2020", "--to", "June 2020"


def test_helios_allocates_two_thirds_of_its_gpu_hours(helios, tmp_path):
    may = as_records(helios, tmp_path)
    rows = report("capacity", *may, "--by", "cluster")
    assert total(rows, "allocated_gpu_hours") == pytest.approx(424_772.6, abs=0.05)
    assert total(rows, "installed_gpu_hours") == 636_864
    idle_while_queued = helios.filter(pl.col("pending_gpu_num") > 0)["idle_gpu_num"]
    assert total(rows, "fragmented_gpu_hours") == pytest.approx(idle_while_queued.sum() / 60)
    assert [row["allocated_pct"] for row in report("demand", *may, "--by", "month")] == [pytest.approx(66.7, abs=0.05)]


def test_helios_has_the_published_medians_without_its_empty_day(helios, tmp_path):
    published = {"vc6YE": 94.7, "vcvlY": 75.0, "vchbv": 37.5, "vcMod": 75.0, "vc3sl": 71.9}
    published |= {"vcLJZ": 100, "vcpDC": 96.4, "vcTJs": 100, "vc8Sj": 66.7, "vccaA": 46.9}
    rows = report("demand", *as_records(helios.filter(pl.col("time").dt.day() != 10), tmp_path), "--by", "cluster")
    medians = {row["cluster"]: row["median_allocated_pct"] for row in rows if row["cluster"] in published}
    assert medians == pytest.approx(published, abs=0.05)
    assert rows[0]["coverage_pct"] == pytest.approx(100 * 30 / 31)


BACKTEST = """
    WITH loads AS (FROM daily_loads('-infinity', 'infinity')),
    series AS (FROM loads UNION ALL SELECT resource, 'all', day, sum(value), sum(ceiling) FROM loads GROUP BY ALL),
    ends AS (SELECT max(day) - 7 * unnest(range(1, {weeks} + 1))::INT AS last_known FROM loads),
    past AS (SELECT * REPLACE (last_known::VARCHAR AS resource) FROM series JOIN ends ON day <= last_known)
    SELECT
        count(*) AS days, avg(abs(before.value - actual.value)) AS same_as_last_week,
        avg(abs(greatest(level + coalesce(change_per_week / 7, 0) * (actual.day - last_day), 0) - actual.value)),
        count(change_per_week) AS days_with_a_trend
    FROM forecast(past) JOIN series AS actual USING (name) JOIN series AS before USING (name)
    WHERE actual.day - last_day BETWEEN 1 AND 7 AND before.day = actual.day - 7
    GROUP BY name = 'all' ORDER BY name = 'all'
"""


def backtest(folder, weeks):
    """The mean error of each day's demand, in GPUs, for the last weeks: of each cluster, and of all together."""
    return [tuple(round(value, 1) for value in row.values()) for row in query(folder, BACKTEST.format(weeks=weeks))]


def test_the_forecast_of_the_last_week_of_helios_beats_the_week_before(helios, tmp_path):
    folder, *_ = as_records(helios.filter(pl.col("time").dt.day() != 10), tmp_path)
    assert backtest(folder, weeks=1) == [(112, 14.2, 12.0, 0), (7, 72.9, 68.1, 0)]


def test_the_trend_of_openb_beats_the_week_before(samples, tmp_path):
    imported(tmp_path, *sorted((samples / "traces/openb").glob("*.csv")))
    assert backtest(tmp_path, weeks=16)[0] == (112, 3.3, 2.8, 112)


def test_infinitehbd_has_its_faults_and_repair_times(samples, tmp_path):
    began, open_faults, faults = 1_711_756_800, {}, []
    for event in json.loads((samples / "traces/infinitehbd/fault_trace.json").read_text()):
        node, time = event["node_id"], began + round(event["event_time"] * DAY)
        reason = ": ".join(event["fault_type"].values())
        if event["event_type"] == "fault_start":
            open_faults[node, reason] = time
        else:
            span = {"start_time": open_faults.pop((node, reason)), "end_time": time}
            faults.append(NodeState(cluster="c", node=node, state="down", reason=reason, gpus=8, **span))
    hit = {fault.node for fault in faults}
    fleet = [*hit, *map(str, range(400 - len(hit)))]
    span = {"start_time": began + DAY, "end_time": began + 349 * DAY}
    write(tmp_path, *faults, *(NodeState(cluster="c", node=node, state="available", gpus=8, **span) for node in fleet))

    [row] = report("failures", tmp_path)
    assert (row["faults"], row["nodes_hit"], row["node_days"]) == (584, 231, 400 * 348)
    assert (round(row["down_node_days"], 1), round(row["down_pct"], 2)) == (3231.3, 2.32)
    assert (round(row["median_repair_s"] / 3600, 1), round(row["longest_repair_s"] / DAY)) == (20.4, 131)
    shares = Counter()
    for row in report("failures", tmp_path, "--by", "reason"):
        shares.update(dict.fromkeys(row["reason"].split(": ")[:2], 100 * row["faults"] / 584))
    assert (round(shares["Hardware Failure"], 2), round(shares["GPU"], 2)) == (51.03, 27.05)
