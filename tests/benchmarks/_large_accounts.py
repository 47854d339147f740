"""A year of jobs, ledger, stalls and incidents for `_large_store`, drawn at random."""

import numpy as np
import polars as pl

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.incidents import Incident, IncidentJob
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE
from stallscope_correlator.simulation.records import CLUSTER
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import ROLL_UP_DELAY_S

MINUTE, HOUR, DAY = 60, 3600, 86_400
YEAR = 365 * DAY
ATTEMPTS_PER_NODE, TEAMS, USERS, STALLS_PER_NODE = 1000, 40, 300, 100
CAUSES = ["storage", "network", "thermal", "checkpoint", "idle"]
GRANT = "cluster", "job", "attempt", "node", "start_time", "end_time"
BUSY = {"progress": 1.0, "progress_min": 1.0, "seconds": MINUTE, "gpus": GPUS_PER_NODE}
BUSY |= {"utilisation": 0.99, "sm_active": 0.9, "tensor_work": 0.4}

start, end, time = pl.col("start_time"), pl.col("end_time"), pl.col("time")
number = pl.col("job").cast(int)
cause = (number % len(CAUSES)).replace_strict(dict(enumerate(CAUSES)), return_dtype=pl.String)


def write(change, running, until):
    """The jobs of the plan `running` must be stored already."""
    lasting = records.active(Snapshot(change.folder, change.manifest), Grant)
    present = records.as_frame(Grant, lasting).with_columns(end_time=until).select(GRANT)
    past = _past_jobs(running.cluster.names["node"], until - YEAR, running.began)
    records.put(change, Job, past)
    records.put(change, Grant, past)
    _write_ledger(change, pl.concat([past.select(GRANT), present], how="vertical_relaxed"), until)
    _write_timeline(change, present.select("cluster", "job", "attempt").unique().sort("job"), until)

    recent = present.unique("job").with_columns(start_time=until - (10 + number % 50) * MINUTE)
    earlier = past.select(GRANT).gather_every(ATTEMPTS_PER_NODE // STALLS_PER_NODE)
    _write_stalls(change, pl.concat([earlier, recent], how="vertical_relaxed").sort("start_time"))


def add_long_history(change, running, until):
    """What reports read and dashboards of the last hour do not: the nodes' past, and 200 days of the ledger's hours."""
    since, nodes = until - YEAR, running.cluster.names["node"]
    past = {
        "cluster": CLUSTER,
        "state": "available",
        "gpus": GPUS_PER_NODE,
        "start_time": since,
        "end_time": running.began,
    }
    records.put(change, NodeState, [NodeState(node=str(node), **past) for node in nodes])
    held, last = _past_jobs(nodes, since, running.began).select(GRANT), (until - ROLL_UP_DELAY_S) // DAY * DAY - DAY
    for first in range(last - 200 * DAY, last, 10 * DAY):
        change.append("ledger_hours", _ledger(held, HOUR, first, first + 10 * DAY))


def add_month_of_timeline(change, running, until):
    """The minutes of the jobs that have ended."""
    held = _past_jobs(running.cluster.names["node"], until - YEAR, running.began).select(GRANT)
    for first in range((until - 31 * DAY) // DAY * DAY, running.began, DAY):
        minutes = _ledger(held, MINUTE, first, first + DAY).filter(state="working").with_columns(**BUSY)
        change.append("timeline_minutes", minutes.sort("job", "time"))


def _past_jobs(nodes, since, until):
    cuts = np.sort(np.random.default_rng(0).integers(since, until, (len(nodes), ATTEMPTS_PER_NODE + 1)))
    spans = {"start_time": cuts[:, :-1].ravel(), "end_time": cuts[:, 1:].ravel()}
    jobs = pl.DataFrame(spans | {"node": np.repeat(nodes, ATTEMPTS_PER_NODE)}).sort("start_time")
    return jobs.with_columns(job=(pl.int_range(pl.len()) + 100_000).cast(str)).with_columns(
        cluster=pl.lit(CLUSTER),
        attempt=start - 100,
        submit_time=start - 100,
        team="team" + (number % TEAMS).cast(str),
        owner="user" + (number % USERS).cast(str),
        state=pl.when(number % 500 == 0).then(pl.lit("node_fail")).otherwise(pl.lit("completed")),
        gpus=GPUS_PER_NODE,
    )


def _write_ledger(change, held, until):
    """By the day throughout, and finer only near the year's two ends, where queries read it."""
    since, hours, days = until - YEAR, (until - ROLL_UP_DELAY_S) // HOUR * HOUR, (until - ROLL_UP_DELAY_S) // DAY * DAY
    for first in range(since // DAY * DAY, days, 72 * DAY):
        change.append("ledger_days", _ledger(held, DAY, first, min(first + 72 * DAY, days)))
    for first, last in (since - DAY, since + DAY), (days - DAY, hours):
        change.append("ledger_hours", _ledger(held, HOUR, first // HOUR * HOUR, last // HOUR * HOUR))
    for first in since - HOUR, *range(until - DAY, until, 2 * HOUR):
        change.append("ledger", _ledger(held, MINUTE, first, first + 2 * HOUR))


def _ledger(held, step_s, since, until):
    """Nine tenths of each step work, and the rest is lost to one cause."""
    steps = pl.int_ranges(start.clip(since) // step_s * step_s, end.clip(None, until), step_s)
    rows = held.filter(end > since, start < until).with_columns(time=steps).explode("time").drop_nulls("time")
    gpu_ms = 1000 * GPUS_PER_NODE * (pl.min_horizontal(end, time + step_s) - pl.max_horizontal(start, time))
    rows = rows.with_columns(settled=time + step_s + ROLL_UP_DELAY_S * (step_s > MINUTE), rules_version=1)
    lost = rows.with_columns(state=cause, gpu_ms=gpu_ms // 10)
    working = rows.with_columns(state=pl.lit("working"), gpu_ms=gpu_ms - gpu_ms // 10)
    return pl.concat([working, lost]).sort(time // max(step_s, HOUR), "job", "time")


def _write_timeline(change, attempts, until):
    def rows(times):
        steady = attempts.with_columns(state=pl.lit("working"), **BUSY)
        return steady.join(pl.DataFrame({"time": times}), how="cross")

    for first in range(until - 2 * HOUR, until, 12 * MINUTE):
        seconds = rows(range(first, first + 12 * MINUTE))
        change.append("timeline", seconds.with_columns(settled=time // MINUTE * MINUTE + MINUTE))
    rolled_up = (until - ROLL_UP_DELAY_S) // 600 * 600
    minutes = rows(range(until - 2 * HOUR, rolled_up, MINUTE))
    change.append("timeline_minutes", minutes.with_columns(settled=rolled_up + ROLL_UP_DELAY_S))


def _write_stalls(change, beginnings):
    """One in eleven is an incident."""
    stalls = beginnings.with_columns(
        **dict.fromkeys(("end_time", "seen_time", "detected_time", "settled"), start + 120),
        **dict.fromkeys(("culprits", "nodes"), pl.concat_list("node")),
        **dict.fromkeys(("evidence", "not_measured", "ruled_out", "risks"), pl.lit([], pl.List(pl.String))),
        cause=cause,
        ongoing=False,
        summary=pl.lit("waiting for something"),
        part_kind=pl.lit("node"),
        part="node",
        gpus=GPUS_PER_NODE,
        lost_gpu_seconds=480.0,
        lost_fraction=0.5,
        confidence=0.8,
    )
    for some in stalls.iter_slices(len(stalls) // 50):
        change.append("stalls", some)
    verdict = {"phase": pl.lit("recovered"), "severity": pl.lit("warning"), "owner": pl.lit("operations"), "jobs": 1}
    incidents = stalls.reverse().gather_every(11).with_columns(id="job", incident="job", **verdict)
    records.put(change, Incident, incidents)
    records.put(change, IncidentJob, incidents.with_columns(first_time=start, last_time=end))
