"""Simulated counters, driven by the real per-rank timings of ByteDance's and Alibaba's traces."""

import numpy as np
import polars as pl
import pytest

from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import Cluster
from stallscope_correlator.simulation.jobs import JobPlacement, JobShape
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.physics.steps import Steps
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support import placement
from tests.support.simulated_runs import put_records

STALLS = "SELECT cause, part, coalesce(culprits, []) AS culprits, epoch(start_time), epoch(end_time) FROM stalls"


class RecordedSteps(Steps):
    """A rank computes when the trace says so, and otherwise waits in a collective."""

    def __init__(self, plan, computing):
        super().__init__(plan)
        self._ranks, self._computing = plan.placement.gpu_job == 0, iter(computing)

    def advance(self, now):
        super().advance(now)
        computing = next(self._computing)
        for name in ("computing", "work", "load", "mean_load"):
            now[name][self._ranks] = computing
        now["waiting"][self._ranks] = 1 - computing


def verdicts(folder, computing, ranks_per_node):
    """Given each rank's share of each second: the stalls, with each rank's GPU and node, and the first second."""
    seconds, ranks = computing.shape
    shapes = [
        JobShape(nodes=ranks // ranks_per_node, gpus_per_node=ranks_per_node, start_s=-100, dynamic_w=550, exchange=0.2)
    ]
    nodes, gpu_job = placement.place(shapes, np.random.default_rng(1))
    cluster = Cluster(nodes=nodes)
    plan = Plan(cluster, JobPlacement(cluster, shapes, gpu_job), (), seconds, seed=1)
    history = Engine(plan, RecordedSteps(plan, computing)).advance(seconds)
    with open_store(folder) as store:
        with store.change() as change:
            put_records(change, [plan])
            output.store_frames(change, [Sensors(plan).read(history)])
        analyse_all(store, 600)
    held = np.flatnonzero(gpu_job == 0)
    names = [(cluster.names["gpu"][gpu], cluster.names["node"][cluster.gpu_node[gpu]]) for gpu in held]
    with open_views(folder, used_in=STALLS) as views:
        return views.sql(STALLS).fetchall(), names, plan.began


def waiting_share(folder):
    with open_views(folder) as views:
        query = "SELECT sum(gpu_ms) FILTER (state IN ('underused', 'imbalance', 'straggler')) / sum(gpu_ms) FROM ledger"
        return views.sql(query).fetchall()[0][0]


def operations(samples, name, seconds):
    """The trace's steps, laid end to end and repeated if need be."""
    trace = pl.read_parquet(samples / "traces" / "stragglers" / f"trace-{name}.parquet")
    trace = trace.with_columns(pl.col("start_ts", "duration").cast(float), pl.col("optype").cast(str))
    steps = trace.group_by("step").agg(length=(pl.col("start_ts") + pl.col("duration")).max()).sort("step")
    busy = trace.filter(pl.col("optype").str.ends_with("compute")).join(
        steps.with_columns(began=pl.col("length").cum_sum() - pl.col("length")), "step"
    )
    by_rank = []
    for _, own in (
        busy.with_columns(start=pl.col("began") + pl.col("start_ts"))
        .sort("rank", "start")
        .group_by("rank", maintain_order=True)
    ):
        start, duration = own["start"].to_numpy(), own["duration"].to_numpy()
        edges, done = (
            np.c_[start, start + duration].ravel(),
            np.c_[duration.cumsum() - duration, duration.cumsum()].ravel(),
        )
        by_rank.append(np.resize(np.diff(np.interp(np.arange(steps["length"].sum()), edges, done)), seconds))
    return np.clip(np.transpose(by_rank), 0, 1)


def batch_times(samples, job, first, last):
    """As if the workers stepped together, with the trace's unstated unit taken for a second."""
    trace = pl.read_csv(samples / "traces" / "pai-minibatch" / f"job_{job}_norm.csv").sort("worker", "time")
    times = np.transpose(
        [np.interp(np.arange(first, last), own["time"], own["batch_time_norm"]) for own in trace.partition_by("worker")]
    )
    return 0.95 * times / times.max(axis=1, keepdims=True)


def test_a_worker_slowed_on_purpose_is_the_straggler(samples, tmp_path):
    stalls, ranks, _ = verdicts(tmp_path, operations(samples, "AR", 230), ranks_per_node=2)
    assert {(cause, part, *culprits) for cause, part, culprits, *_ in stalls if culprits} == {("straggler", *ranks[0])}
    # Between its waits for that rank, the pipeline's own bubbles show as imbalance.
    with open_views(tmp_path) as views:
        lost = dict(views.sql("SELECT cause, sum(lost_gpu_seconds) FROM stalls GROUP BY cause").fetchall())
    assert lost["straggler"] > 0.8 * sum(lost.values())


@pytest.mark.parametrize(("name", "ranks_per_node"), [("ST", 8), ("SE", 4)])
def test_a_long_last_stage_and_uneven_sequences_are_the_jobs_own(samples, tmp_path, name, ranks_per_node):
    stalls, *_ = verdicts(tmp_path, operations(samples, name, 150), ranks_per_node)
    assert {(cause, part, *culprits) for cause, part, culprits, *_ in stalls} <= {("imbalance", None)}
    assert waiting_share(tmp_path) > 0.1


def test_a_worker_that_turns_slow_is_blamed_only_while_it_is(samples, tmp_path):
    stalls, workers, began = verdicts(tmp_path, batch_times(samples, 1, 1680, 2020), ranks_per_node=1)
    blaming = [(cause, culprits, start - began, end - began) for cause, _, culprits, start, end in stalls if culprits]
    assert {(cause, *culprits) for cause, culprits, *_ in blaming} == {("straggler", workers[6][1])}
    assert all(start >= 1795 - 1680 and end <= 1960 - 1680 for *_, start, end in blaming)


def test_with_half_the_workers_slow_no_fast_one_is_blamed(samples, tmp_path):
    computing = batch_times(samples, 4, 10_000, 10_150)
    stalls, workers, _ = verdicts(tmp_path, computing, ranks_per_node=1)
    assert {cause for cause, *_ in stalls} <= {"straggler", "imbalance"}
    assert waiting_share(tmp_path) > 0.1
    assert {node for _, _, culprits, *_ in stalls for node in culprits} <= {
        workers[slow][1] for slow in (0, 5, 6, 7, 8)
    }
