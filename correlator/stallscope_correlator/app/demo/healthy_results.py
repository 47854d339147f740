"""Makes the ledger and the timeline of the hours between incidents from the schedule, without analysis."""

import numpy as np
import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.ledger import MOSTLY_WAITING
from stallscope_correlator.analysis.signals.gpu import FULL_SM_ACTIVITY
from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.app.demo.cluster_file import PAST_S, DemoCluster
from stallscope_correlator.app.demo.records import identity
from stallscope_correlator.simulation.sensors.row_builder import Frames

STATES = pl.Series(["startup", "checkpoint", "running"])
JOB_KEY = "slot", "generation"


def healthy_results(demo: DemoCluster, gpu_rows: pl.DataFrame, analysed: pl.DataFrame) -> Frames:
    """`gpu_rows` has one second of each minute. The minutes in `analysed`, by `time` and `node`, are left out."""
    jobs = _jobs(demo)
    left_out = jobs.explode("node").join(analysed, "node").select("slot", minute="time").unique()
    seconds = _seconds(demo).join(left_out, ["slot", "minute"], how="anti", maintain_order="left")
    seconds = seconds.join(_activity(demo, gpu_rows), ["slot", "minute"], maintain_order="left")
    seconds = seconds.with_columns(settled=col("minute") + MINUTE, rules_version=RULES_VERSION)
    return {"ledger": _ledger(seconds, jobs), "timeline": _timeline(seconds, jobs)}


def _ledger(seconds: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    minutes = seconds.group_by(*JOB_KEY, "state", "settled", "rules_version", "computing", time="minute").len()
    minutes = minutes.join(jobs, JOB_KEY).explode("node").with_columns(gpu_ms=col("gpus") * col("len") * 1000)
    running, working_ms = minutes.filter(state="running"), (col("gpu_ms") * col("computing")).cast(pl.Int64)
    parts = (
        minutes.filter(col("state") != "running"),
        running.with_columns(state=pl.lit("working"), gpu_ms=working_ms),
        running.with_columns(state=pl.lit("underused"), gpu_ms=col("gpu_ms") - working_ms),
    )
    return pl.concat(parts).filter(col("gpu_ms") > 0).with_columns(chronic=False).sort("time", "job", "node")


def _timeline(seconds: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    is_running = col("state") == "running"
    usual = pl.when(col("computing") < MOSTLY_WAITING).then(pl.lit("underused")).otherwise(pl.lit("working"))
    whole_jobs = jobs.with_columns(col("gpus") * col("node").list.len()).drop("node")
    return seconds.join(whole_jobs, JOB_KEY, maintain_order="left").with_columns(
        col("utilisation", "sm_active", "tensor_work") * is_running,
        state=pl.when(is_running).then(usual).otherwise("state"),
        progress=is_running,
    )


def _activity(demo: DemoCluster, gpu_rows: pl.DataFrame) -> pl.DataFrame:
    """The mean readings of each slot's GPUs, by minute."""
    slots = pl.DataFrame({"gpu": demo.script.cluster.names["gpu"], "slot": demo.schedule.gpu_job})
    sm_active = col("sm_active_permille") / 1000
    return (
        gpu_rows.join(slots, "gpu")
        .group_by("slot", minute=col("time") // MINUTE * MINUTE)
        .agg(
            computing=(sm_active / FULL_SM_ACTIVITY).clip(0, 1).mean(),
            utilisation=col("utilisation_pct").mean() / 100,
            sm_active=sm_active.mean(),
            tensor_work=(col("tensor_active_permille") / 1000 * col("sm_clock_mhz") / col("max_sm_clock_mhz")).mean(),
        )
    )


def _seconds(demo: DemoCluster) -> pl.DataFrame:
    job = demo.schedule.job
    generation, age, running = demo.schedule.occupants(1 + np.arange(PAST_S))
    worked = age - job["startup_s"]
    saving = (worked >= job["checkpoint_every_s"]) & (worked % job["checkpoint_every_s"] < job["checkpoint_s"])
    second, slot = np.nonzero(running)
    return pl.DataFrame(
        {
            "time": demo.began + second,
            "minute": demo.began + second // MINUTE * MINUTE,
            "slot": slot,
            "generation": generation[running],
            "state": STATES.gather(np.select([worked <= 0, saving], [0, 1], 2)[running]),
        }
    )


def _jobs(demo: DemoCluster) -> pl.DataFrame:
    nodes = demo.script.cluster.names["node"]
    return pl.DataFrame(
        identity(demo, index, scheduled)
        | {"slot": index, "generation": scheduled.generation}
        | {"node": [nodes[node] for node in slot.nodes], "gpus": slot.shape.gpus_per_node}
        for index, slot in enumerate(demo.schedule.slots)
        for scheduled in demo.schedule.slot_jobs[index]
    )
