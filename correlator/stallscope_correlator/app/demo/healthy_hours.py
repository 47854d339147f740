"""Writes the hours between incidents directly from the simulator. No analysis runs on them."""

from copy import copy
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from stallscope_collector.clock import DAY, HOUR, MINUTE
from stallscope_collector.tables import TABLES
from stallscope_correlator.app.demo.cluster_file import DemoCluster
from stallscope_correlator.app.demo.records import identity
from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.jobs import NEVER
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.simulation.sensors.row_builder import Frames
from stallscope_correlator.store.housekeeping import aggregates, last_seen
from stallscope_correlator.store.roll_up_columns import MINUTE_MS, SUMMARISED
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.writer import Change

STATES = pl.Series(["startup", "checkpoint", "idle", "working"])
INVENTORY = ("gpu_info", "pci_device", "platform", "source_health", "agent", "job_mount")
"""These never change within a job, so they get one minute in each hour."""


class HealthyHours:
    def __init__(self, demo: DemoCluster, analysed: pl.DataFrame) -> None:
        """`analysed` has the `time` and `node` of each minute that raw rows will cover. Those are left out here."""
        self._demo, self._analysed = demo, analysed
        # A checkpoint is shorter than a step of a minute, so only the ledger has them.
        schedule = copy(demo.schedule)
        schedule.job = schedule.job | {"checkpoint_every_s": np.full(len(schedule.shapes), NEVER)}
        cluster = msgspec.structs.replace(demo.script.cluster, missing_share=0)
        self._plan = replace(demo.plan(), cluster=cluster, placement=schedule)
        self._history = Engine(self._plan).advance(DAY, every_s=MINUTE)

    def write(self, change: Change) -> None:
        for table, rows in self._results().items():
            change.append(table, rows)
        for table, rows in Sensors(self._plan).read(self._history).items():
            if table in SUMMARISED:
                _add_roll_ups(change, table, self._as_minutes(table, rows))

    def _results(self) -> Frames:
        """All of a job's nodes are analysed, or none."""
        jobs, key = self._jobs(), ["slot", "generation"]
        analysed = jobs.explode("node").join(self._analysed, "node").select("slot", minute="time").unique()
        seconds = self._seconds().join(analysed, ["slot", "minute"], how="anti", maintain_order="left")
        seconds = seconds.with_columns(settled=pl.col("minute") + MINUTE)
        spent = seconds.group_by(*key, "state", "settled", time="minute").len().join(jobs, key).explode("node")
        timeline = seconds.join(jobs.drop("node"), key, maintain_order="left")
        return {
            "ledger": spent.with_columns(gpu_ms=pl.col("gpus") * pl.col("len") * 1000).sort("time", "job", "node"),
            "timeline": timeline.with_columns(progress=pl.col("state") == "working"),
        }

    def _as_minutes(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """A minute's first second stands for all of it."""
        increases = [name for name in rows.columns[2:] if TABLES[table].columns[name].kind == "increase"]
        rows = rows.with_columns(pl.col(increases) * MINUTE, time=pl.col("time") - 1)
        if "interval_ms" in rows.columns:
            rows = rows.with_columns(interval_ms=MINUTE_MS)
        if table in INVENTORY:
            rows = rows.filter((pl.col("time") - self._demo.began) % HOUR == 0)
        return rows.join(self._analysed, ["time", "node"], how="anti")

    def _seconds(self) -> pl.DataFrame:
        schedule, job = self._demo.schedule, self._demo.schedule.job
        generation, age, running = schedule.occupants(1 + np.arange(DAY))
        worked = age - job["startup_s"]
        saving = (worked >= job["checkpoint_every_s"]) & (worked % job["checkpoint_every_s"] < job["checkpoint_s"])
        unused = np.repeat(self._unused(), MINUTE, axis=0)
        second, slot = np.nonzero(running)
        return pl.DataFrame(
            {
                "time": self._demo.began + second,
                "minute": self._demo.began + second // MINUTE * MINUTE,
                "slot": slot,
                "generation": generation[running],
                "state": STATES.gather(np.select([worked <= 0, saving, unused], [0, 1, 2], 3)[running]),
            }
        )

    def _unused(self) -> Array:
        return np.asarray(self._history["working"] & (self._history["pace"] == 0))

    def _jobs(self) -> pl.DataFrame:
        demo, nodes = self._demo, self._demo.script.cluster.names["node"]
        return pl.DataFrame(
            identity(demo, index, scheduled)
            | {"slot": index, "generation": scheduled.generation}
            | {"node": [nodes[node] for node in slot.nodes], "gpus": slot.shape.gpus_per_node}
            for index, slot in enumerate(demo.schedule.slots)
            for scheduled in demo.schedule.slot_jobs[index]
        )


def _add_roll_ups(change: Change, table: str, rows: pl.DataFrame) -> None:
    """Like `roll_up.add_minutes`, which spends most of its time merging rows. Here there are none to merge."""
    minutes = aggregates.steady(table, conform(table, rows).lazy().with_columns(samples=1, covered_ms=MINUTE_MS))
    change.add_rows(f"{table}_minutes", minutes.collect())
    change.add_rows(f"{table}_hours", aggregates.by_hour(table, minutes))
    first, last = (pl.col("time") + pl.duration(seconds=seconds) for seconds in (1, MINUTE))
    last_seen.note(change, table, minutes.with_columns(first_time=first, time=last))
