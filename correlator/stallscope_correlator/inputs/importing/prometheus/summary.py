"""What an import tells its user."""

from collections.abc import Iterator
from datetime import UTC, datetime

from stallscope_collector import hostlist
from stallscope_collector.clock import DAY
from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.importing.prometheus.fetcher import Fetcher
from stallscope_correlator.store import database, query
from stallscope_correlator.store.database import Snapshot

MOST_NAMES = 200


def of_fetching(fetcher: Fetcher, since: int, until: int) -> Iterator[str]:
    outcome, span = fetcher.outcome, f"from {_moment(since)} to {_moment(until)} UTC"
    if not outcome.found:
        raise UserError(
            f"{fetcher.server.url} has no series of dcgm-exporter {span}"
            + (f" that match {{{fetcher.selector}}}" if fetcher.selector else "")
            + ". Prometheus keeps 15 days unless it is told otherwise"
        )
    if outcome.gpu_minutes:
        yield f"Stored {outcome.gpu_minutes / 60:,.1f} GPU-hours of readings {span}, on {_some(outcome.nodes)}."
    else:
        yield f"Nothing new {span}."
    if bare := outcome.nodes - outcome.with_hosts:
        yield f"  node_exporter has no series for {_some(bare)}, so storage, CPUs and the network are unseen there."
    if outcome.left_to_agents:
        yield f"  On {_some(outcome.left_to_agents)}, it ends with the last hour before an agent reported."
    if outcome.impossible:
        yield f"  Values that no GPU can have, and that were dropped: {outcome.impossible:,}."
    for warning in list(dict.fromkeys(fetcher.server.warnings))[:3]:
        yield f"  The server warned: {warning}"


def of_judging(snapshot: Snapshot, days: list[int]) -> Iterator[str]:
    if not days:
        return
    totals, unmatched = (database.sql_file(__package__, f"sql/{name}") for name in ("totals", "strangers"))
    with database.connect(snapshot) as connection:
        query.define(connection, snapshot, totals + unmatched)
        [(gpu_hours, stalls)] = connection.execute(totals, {"since": days[0], "until": days[-1] + DAY - 1}).fetchall()
        strangers = {node for (node,) in connection.execute(unmatched).fetchall()}
    if gpu_hours:
        yield f"Booked {gpu_hours:,.1f} GPU-hours to jobs, with {stalls:,} stalls. See `stallscope report losses`."
    else:
        yield "No job is known to have held the imported GPUs. Load the jobs with `stallscope import-jobs`."
    if strangers:
        yield f"  No stored job ran on {_some(strangers)}. If the scheduler has other names, see --node-label."


def _some(nodes: set[str]) -> str:
    return folded if len(folded := hostlist.fold(nodes)) <= MOST_NAMES else f"{len(nodes):,} nodes"


def _moment(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%F %H:%M}"
