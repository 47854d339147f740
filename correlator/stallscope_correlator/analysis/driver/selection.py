"""Which jobs a rerun concerns, and which nodes' rows it must read for them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.allocation import holdings
from stallscope_correlator.analysis.allocation.grants import Grants
from stallscope_correlator.analysis.allocation.job_names import JOB_KEY
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.culprits.blame import OWN_KINDS
from stallscope_correlator.analysis.driver import spans
from stallscope_correlator.analysis.signals.readings import Readings, stored_rows
from stallscope_correlator.analysis.state import State
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import SCHEMAS

SHARED_CAUSES = sorted({rule.cause for rule in RULES if rule.search and rule.search.shared})
"""Those that a part can have which several nodes share."""


def jobs_reached(snapshot: Snapshot, state: State, nodes: frozenset[str], seconds: range) -> frozenset[str]:
    """Those that the old results or the new rows have on the nodes, and those whose culprit the rows may change."""
    names = node_names.known(snapshot, also=nodes)
    wanted, agents = set(map(names.short, nodes)), [agent for _, agent in names.match(nodes, snapshot.manifest.latest)]
    before = pl.concat([_booked(snapshot, seconds), state.last_seen.select("node", "job")])
    own_nodes = [node for node in before["node"].unique() if names.short(node) in wanted]
    were_there = before.filter(col("node").is_in(own_nodes))["job"]
    with np.errstate(all="ignore"):  # As in a step, NaN stands for what was not measured.
        return frozenset([*were_there, *_now_on(snapshot, agents, seconds), *_stalled(snapshot, seconds)])


def nodes_of(snapshot: Snapshot, jobs: frozenset[str], nodes: frozenset[str], seconds: range) -> list[str]:
    """These nodes and all the others of the jobs, as their agents name them."""
    booked = _booked(snapshot, seconds).filter(col("job").is_in(list(jobs)))
    known = {*nodes, *booked["node"], *Grants(snapshot, seconds).nodes_of(jobs)}
    agents = [agent for _, agent in node_names.known(snapshot, also=nodes).match(known, snapshot.manifest.latest)]
    # Another agent may report the same GPUs. Each describes them once a minute.
    described = stored_rows(snapshot, "gpu_info", range(seconds.start - MINUTE, seconds.stop + MINUTE))
    twins = described.select("node", "gpu").unique().filter(col("node").is_in(agents).any().over("gpu"))
    return sorted({*agents, *twins.collect()["node"]})


def _now_on(snapshot: Snapshot, agents: list[str], seconds: range) -> Iterator[str]:
    step_s = spans.step_s(len(agents))
    for first in range(seconds.start, seconds.stop, step_s) if agents else ():
        span = range(first, min(first + step_s, seconds.stop))
        if snapshot.files("gpu_holder", span.start, span.stop):
            held = holdings.spans_of(Readings(snapshot, agents), Grants(snapshot, span), span)
            yield from held["job"].drop_nulls()


def _stalled(snapshot: Snapshot, seconds: range) -> pl.Series:
    """The search for a culprit compares all nodes. In a large fleet, a stall that its own node explains is left."""
    start, end = (col(name).dt.epoch("s") for name in ("start_time", "end_time"))
    files = map(snapshot.scan, snapshot.files("stalls", seconds.start))
    stalls = pl.concat([pl.LazyFrame(schema=SCHEMAS["stalls"]), *files], how="diagonal")
    stalls = stalls.filter(start < seconds.stop, end > seconds.start, col("id").is_not_null())
    if spans.is_large(snapshot.manifest):
        stalls = stalls.filter(col("cause").is_in(SHARED_CAUSES), ~col("part_kind").is_in(OWN_KINDS).fill_null(False))
    return stalls.select(JOB_KEY).collect().to_series()


def _booked(snapshot: Snapshot, seconds: range) -> pl.DataFrame:
    minutes = range(seconds.start - MINUTE, seconds.stop)
    files = [
        snapshot.scan(file)
        for file in snapshot.files("ledger", seconds.start)
        if not file.times or (file.times[0] < minutes.stop and file.times[1] >= minutes.start)
    ]
    rows = pl.concat([pl.LazyFrame(schema=SCHEMAS["ledger"]), *files], how="diagonal")
    within = rows.filter(col("time").dt.epoch("s").is_between(minutes.start, minutes.stop - 1))
    return (
        within.select("cluster", "job", "attempt", "node").unique().select("node", job=JOB_KEY).drop_nulls().collect()
    )
