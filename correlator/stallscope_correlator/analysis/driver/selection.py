"""Which jobs a rerun concerns, and which nodes' rows it must read for them."""

import polars as pl
from polars import col

from stallscope_collector.clock import HOUR
from stallscope_correlator.analysis.allocation import holdings
from stallscope_correlator.analysis.allocation.grants import Grants
from stallscope_correlator.analysis.allocation.job_names import JOB_KEY
from stallscope_correlator.analysis.signals.readings import Readings, stored_rows
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import SCHEMAS


def jobs_on(snapshot: Snapshot, nodes: frozenset[str], seconds: range) -> frozenset[str]:
    """Those that the stored results have on the nodes, and those that the rows and grants now put there."""
    names = node_names.known(snapshot, also=nodes)
    agents = [agent for _, agent in names.match(nodes, snapshot.manifest.latest)]
    booked, wanted = _booked(snapshot, seconds), set(map(names.short, nodes))
    jobs = set(
        booked.filter(col("node").is_in([node for node in booked["node"].unique() if names.short(node) in wanted]))[
            "job"
        ]
    )
    step_s = max(60, HOUR * 16 // max(len(agents), 1))
    for first in range(seconds.start, seconds.stop, step_s) if agents else ():
        span = range(first, min(first + step_s, seconds.stop))
        if snapshot.files("gpu_holder", span.start, span.stop):
            jobs.update(holdings.spans_of(Readings(snapshot, agents), Grants(snapshot, span), span)["job"].drop_nulls())
    return frozenset(jobs)


def nodes_of(snapshot: Snapshot, jobs: frozenset[str], nodes: frozenset[str], seconds: range) -> list[str]:
    """These nodes and all the others of the jobs, as their agents name them."""
    booked = _booked(snapshot, seconds).filter(col("job").is_in(list(jobs)))
    known = {*nodes, *booked["node"], *Grants(snapshot, seconds).nodes_of(jobs)}
    agents = [agent for _, agent in node_names.known(snapshot, also=nodes).match(known, snapshot.manifest.latest)]
    # Another agent may report the same GPUs.
    gpus = (
        stored_rows(snapshot, "gpu_info", range(seconds.start - 60, seconds.stop + 60)).select("node", "gpu").unique()
    )
    twins = gpus.filter(col("node").is_in(agents).any().over("gpu")).collect()["node"]
    return sorted({*agents, *twins})


def _booked(snapshot: Snapshot, seconds: range) -> pl.DataFrame:
    files = [
        snapshot.scan(file)
        for file in snapshot.files("ledger", seconds.start)
        if not file.times or (file.times[0] < seconds.stop and file.times[1] >= seconds.start - 60)
    ]
    rows = pl.concat([pl.LazyFrame(schema=SCHEMAS["ledger"]), *files], how="diagonal")
    within = col("time").dt.epoch("s").is_between(seconds.start - 60, seconds.stop - 1)
    return (
        rows.filter(within).select("cluster", "job", "attempt", "node").unique().select("node", job=JOB_KEY).collect()
    )
