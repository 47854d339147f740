"""Writes the hours between incidents directly from the simulator. No analysis runs on them."""

from copy import copy
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_collector.tables import TABLES
from stallscope_correlator.app.demo.cluster_file import PAST_S, DemoCluster
from stallscope_correlator.app.demo.healthy_results import healthy_results
from stallscope_correlator.simulation.jobs import NEVER
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.store.housekeeping import aggregates, last_seen
from stallscope_correlator.store.roll_up_columns import MINUTE_MS, SUMMARISED
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.writer import Change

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
        self._history = Engine(self._plan).advance(PAST_S, every_s=MINUTE)

    def write(self, change: Change) -> None:
        frames = Sensors(self._plan).read(self._history)
        for table, rows in healthy_results(self._demo, frames["gpu"], self._analysed).items():
            change.append(table, rows)
        for table, rows in frames.items():
            if table in SUMMARISED:
                _add_roll_ups(change, table, self._as_minutes(table, rows))

    def _as_minutes(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """A minute's first second stands for all of it."""
        increases = [name for name in rows.columns[2:] if TABLES[table].columns[name].kind == "increase"]
        rows = rows.with_columns(pl.col(increases) * MINUTE, time=pl.col("time") - 1)
        if "interval_ms" in rows.columns:
            rows = rows.with_columns(interval_ms=MINUTE_MS)
        if table in INVENTORY:
            rows = rows.filter((pl.col("time") - self._demo.began) % HOUR == 0)
        return rows.join(self._analysed, ["time", "node"], how="anti")


def _add_roll_ups(change: Change, table: str, rows: pl.DataFrame) -> None:
    """Like `roll_up.add_minutes`, which spends most of its time merging rows. Here there are none to merge."""
    minutes = aggregates.steady(table, conform(table, rows).lazy().with_columns(samples=1, covered_ms=MINUTE_MS))
    change.add_rows(f"{table}_minutes", minutes.collect())
    change.add_rows(f"{table}_hours", aggregates.by_hour(table, minutes))
    first, last = (pl.col("time") + pl.duration(seconds=seconds) for seconds in (1, MINUTE))
    last_seen.note(change, table, minutes.with_columns(first_time=first, time=last))
