"""The lines that an import prints when it is done."""

from collections.abc import Iterator
from datetime import UTC, datetime

from stallscope_collector import hostlist
from stallscope_collector.clock import DAY, HOUR
from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.prometheus.history import HistoryFetcher
from stallscope_correlator.store import database, query
from stallscope_correlator.store.database import Snapshot

LONGEST_HOST_LIST = 200


def of_fetching(fetcher: HistoryFetcher, since: int, until: int) -> Iterator[str]:
    result, queries, span = fetcher.result, fetcher.reader.queries, f"from {_time(since)} to {_time(until)} UTC"
    if not result.found:
        raise UserError(
            f"{queries.server.url} has no series of dcgm-exporter or AMD's exporter {span}"
            + (f" that match {{{queries.selector}}}" if queries.selector else "")
            + ". Prometheus keeps 15 days unless it is told otherwise"
        )
    if result.gpu_seconds:
        yield f"Stored {result.gpu_seconds / HOUR:,.1f} GPU-hours of readings {span}, on {_named(result.nodes)}."
    else:
        yield f"Nothing new {span}."
    if gpus_only := result.nodes - result.with_hosts:
        yield f"  node_exporter has no series for {_named(gpus_only)}, so only GPUs are measured there."
    if result.measured_live:
        yield f"  On {_named(result.measured_live)}, it ends where an agent or the followed server first reported."
    if result.impossible:
        yield f"  Values that no device can have, and that were dropped: {result.impossible:,}."
    for warning in list(dict.fromkeys(queries.server.warnings))[:3]:
        yield f"  The server warned: {warning}"


def of_analysis(snapshot: Snapshot, days: list[int]) -> Iterator[str]:
    if not days:
        return
    totals, unmatched = (database.sql_file(__package__, f"sql/{name}") for name in ("totals", "nodes_without_jobs"))
    with database.connect(snapshot) as connection:
        query.define(connection, snapshot, totals + unmatched)
        [(gpu_hours, stalls)] = connection.execute(totals, {"since": days[0], "until": days[-1] + DAY - 1}).fetchall()
        without_jobs = {node for (node,) in connection.execute(unmatched).fetchall()}
    if gpu_hours:
        yield f"Booked {gpu_hours:,.1f} GPU-hours to jobs, with {stalls:,} stalls. See `stallscope report losses`."
    else:
        yield "No job is known to have held the imported GPUs. Load the jobs with `stallscope import-jobs`."
    if without_jobs:
        yield f"  No stored job ran on {_named(without_jobs)}. If the scheduler has other names, see --node-label."


def _named(nodes: set[str]) -> str:
    return listed if len(listed := hostlist.compress(nodes)) <= LONGEST_HOST_LIST else f"{len(nodes):,} nodes"


def _time(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%F %H:%M}"
