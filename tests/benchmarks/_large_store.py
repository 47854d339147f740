"""A data directory as a correlator of a large cluster would have it after a year, built cheaply."""

import numpy as np
import polars as pl

from stallscope_correlator.analysis.risks import cursor
from stallscope_correlator.analysis.state import State
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Cluster
from stallscope_correlator.simulation.jobs import JobPlacement, JobShape
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.query.team_days import TeamDays
from tests.benchmarks import _large_accounts, _large_history
from tests.benchmarks._large_accounts import HOUR, MINUTE
from tests.support.simulated_runs import put_records

RUNNING_FOR_S = 3 * HOUR
LARGEST_JOB = "1000"


def plan(nodes, until):
    """An eighth of the nodes run one job, half run jobs of eight nodes, and the rest one job each."""
    sizes = [nodes // 8, *[8] * (nodes // 16), *[1] * (3 * nodes // 8)]
    shapes = [
        JobShape(nodes=size, exchange=0.3 * (size > 1), start_s=-900, mount=at % 3) for at, size in enumerate(sizes)
    ]
    cluster = Cluster(nodes=nodes, rails=8, nodes_per_leaf=32, liquid_cooled=True, clock_error_s=0)
    placement = JobPlacement(cluster, shapes, np.repeat(np.arange(len(sizes)), np.array(sizes) * GPUS_PER_NODE))
    return Plan(cluster, placement, (), RUNNING_FOR_S, seed=0, began=until - RUNNING_FOR_S)


def simulated_minute(nodes):
    """Each table's rows, with times from 1 to 60."""
    first = plan(nodes, until=RUNNING_FOR_S)
    frames = next(output.telemetry(first, MINUTE))
    return {table: rows.with_columns(pl.col("time") - first.began) for table, rows in frames.items()}


def write(store, nodes, minute, until, read=()):
    """History up to `until`, a whole minute. Analysis goes on from there. For `read`, see `_large_history`."""
    running = plan(nodes, until)
    with store.change() as change:
        put_records(change, [running])
        _large_accounts.write(change, running, until)
        for table, rows in minute.items():
            _large_history.write(change, table, rows, until, read)
        change.manifest.latest = {node: until for rows in minute.values() for node in rows["node"].unique()}
        change.manifest.analysed_until, change.manifest.unanalysed_from = until, None
        change.save_state(until, State(until=until).encode())
    team_days = TeamDays(store, lambda: until)
    while team_days.step():
        pass
    index(store)
    cursor.write(store, cursor.RiskCursor(until, episodes=[]))
