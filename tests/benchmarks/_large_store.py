"""A data directory as a correlator of a large cluster would have it after a year, built cheaply.

One simulated minute is repeated for the last hours' telemetry.
"""

import os

import msgspec
import numpy as np
import polars as pl

from stallscope_correlator.analysis.risks import cursor
from stallscope_correlator.analysis.state import State
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Cluster
from stallscope_correlator.simulation.jobs import JobPlacement, JobShape
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.store import compaction
from stallscope_correlator.store.housekeeping import aggregates, last_seen
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.query.team_days import TeamDays
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.schemas import SCHEMAS, conform
from tests.benchmarks import _large_accounts
from tests.benchmarks._large_accounts import DAY, HOUR, MINUTE, YEAR

RAW_KEPT_S, RUNNING_FOR_S = 14 * DAY, 3 * HOUR
LARGEST_JOB = "1000"


def plan(nodes, until):
    """An eighth of the nodes run one job, half run jobs of eight nodes, and the rest one job each."""
    sizes = [nodes // 8, *[8] * (nodes // 16), *[1] * (3 * nodes // 8)]
    shapes = [
        JobShape(nodes=size, exchange=0.3 * (size > 1), start_s=-900, mount=at % 3) for at, size in enumerate(sizes)
    ]
    cluster = Cluster(nodes=nodes, rails=8, nodes_per_leaf=32, liquid_cooled=True, clock_error_s=0)
    seating = JobPlacement(cluster, shapes, np.repeat(np.arange(len(sizes)), np.array(sizes) * GPUS_PER_NODE))
    return Plan(cluster, seating, (), RUNNING_FOR_S, seed=0, began=until - RUNNING_FOR_S)


def simulated_minute(nodes):
    """Each table's rows, with times from 1 to 60."""
    first = plan(nodes, until=RUNNING_FOR_S)
    frames = next(output.telemetry(first, MINUTE))
    return {table: rows.with_columns(pl.col("time") - first.began) for table, rows in frames.items()}


def write(store, nodes, minute, until):
    """History up to `until`, a whole minute. Analysis goes on from there."""
    running = plan(nodes, until)
    with store.change() as change:
        output.store_records(change, [running])
        _large_accounts.write(change, running, until)
        for table, rows in minute.items():
            _write_telemetry(change, table, rows, until)
        change.manifest.latest = {node: until for rows in minute.values() for node in rows["node"].unique()}
        change.manifest.analysed_until, change.manifest.unanalysed_from = until, None
        change.save_state(until, State(until=until).encode())
    team_days = TeamDays(store, lambda: until)
    while team_days.step():
        pass
    index(store)
    cursor.write(store, cursor.RiskCursor(until, episodes=[]))


def _write_telemetry(change, table, rows, until):
    """The last minute's raw rows, and roll-ups for two hours."""
    last_minute = conform(table, rows.with_columns(pl.col("time") + until - MINUTE))
    change.add_rows(table, last_minute, compaction.MOST_MERGES, "rolled_up")
    _list_older_files(change, change.manifest.loose[-1], len(rows), MINUTE, RAW_KEPT_S)
    if table not in SUMMARISED:
        return
    last_seen.note(change, table, last_minute.lazy().with_columns(first_time=pl.col("time") - pl.duration(days=365)))
    summed = aggregates.by_minute(table, aggregates.as_samples(table, last_minute.lazy()))

    def minutes(first_ago, last_ago):
        earlier = (pl.col("time") - pl.duration(minutes=ago) for ago in range(first_ago, last_ago))
        return pl.concat([summed.with_columns(time) for time in earlier]).sort(summed.columns[1:3], maintain_order=True)

    # As compaction leaves them, halfway between two merges.
    for first_ago, last_ago in (*((ago, ago + 1) for ago in range(6)), *((ago, ago + 12) for ago in range(6, 126, 12))):
        change.add_rows(f"{table}_minutes", minutes(first_ago, last_ago), int(last_ago - first_ago > 1))
    _list_older_files(change, change.manifest.loose[-1], len(summed), MINUTE, YEAR)
    for (_,), hour in minutes(0, 126).group_by(pl.col("time").dt.truncate("1h"), maintain_order=True):
        change.add_rows(f"{table}_hours", aggregates.by_hour(table, hour.lazy()))
    _list_older_files(change, change.manifest.loose[-1], len(summed), HOUR, YEAR)


def _list_older_files(change, part, rows_each, each_s, kept_s):
    """As many files as retention would keep. They are links to this one, and no query of the last hour opens them."""
    span_s, rows, merges = (5, rows_each // 12, 0) if part.stage == "rolled_up" else (each_s, rows_each, 0)
    largest = min(compaction.LARGEST_MERGED_ROWS, compaction.LARGEST_MERGED_CELLS // len(SCHEMAS[part.table]))
    while merges < compaction.MOST_MERGES and rows * compaction.FEWEST_PER_MERGE <= largest:
        files = min(compaction.FILES_PER_MERGE, largest // max(rows, 1))
        span_s, rows, merges = span_s * files, rows * files, merges + 1
    for first in range(part.first - kept_s, part.first - span_s, span_s):
        path = f"tables/{part.table}/{first}-older.parquet"
        os.link(change.folder / part.path, change.folder / path)
        older = {"first": first, "last": first + span_s - 1, "rows": max(rows, part.rows + 1)}
        change.manifest.files.append(msgspec.structs.replace(part, path=path, merges=compaction.MOST_MERGES, **older))
