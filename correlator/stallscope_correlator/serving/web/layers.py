"""Every layer of some jobs' nodes on one time axis, with the culprit apart from its peers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import polars as pl

from stallscope_correlator.serving.web import queries
from stallscope_correlator.serving.web.measures import LAYERS, SOURCES
from stallscope_correlator.serving.web.time_axis import TimeAxis, window
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection

POLL_HOLDS_S = 60
MOST_NODES = 64
"""Of the culprit's, and as many peers."""
AttemptKey = tuple[str | None, str, int | None]
"""Cluster, job and attempt."""


class PlottedCulprit(NamedTuple):
    kind: str | None = None
    part: str | None = None
    nodes: Sequence[str] = ()


class DeviceRange(msgspec.Struct):
    """Of the devices' means in each step. A step in which none was read is None."""

    devices: int
    low: list[float | None]
    median: list[float | None]
    high: list[float | None]


class Plot(msgspec.Struct):
    name: str
    layer: str
    title: str
    unit: str
    device: str
    culprit: DeviceRange | None
    peers: DeviceRange | None


class StallSpan(msgspec.Struct):
    cause: str
    start: int
    end: int


class Layers(msgspec.Struct):
    since: int
    until: int
    step_s: int
    plots: list[Plot]
    shades: list[StallSpan]
    not_measured: list[str]
    """The layers that have no plot. Without a job, work is not among them."""
    nodes_left_out: int = 0


def load(
    views: Connection,
    attempts: Sequence[AttemptKey],
    blame: PlottedCulprit,
    shades: list[StallSpan],
    since: int,
    until: int,
) -> Layers:
    schema = {"cluster": pl.String, "job": pl.String, "attempt": pl.Int64}
    database.register(views, "given_attempts", pl.DataFrame(attempts, schema, orient="row"))
    database.register(views, "given_culprits", pl.DataFrame({"node": blame.nodes}, {"node": pl.String}))
    for name in ("chosen", "held", "hosts", "members", "wired"):
        queries.rows(
            views, queries.text(f"scope/{name}"), since=since, until=until, most_nodes=MOST_NODES, **blame._asdict()
        )
    [limits] = queries.rows(views, queries.text("scope/limits"))
    left_out = limits.pop("nodes_left_out")
    axis = window(since, until, **limits)
    plots = [plot for source in SOURCES for plot in _plots(views, source, blame, axis)]
    plots.sort(key=lambda plot: list(LAYERS).index(plot.layer))
    expected = (layer for layer in LAYERS if attempts or layer != "work")
    not_measured = [layer for layer in expected if all(plot.layer != layer for plot in plots)]
    return Layers(*axis, plots, shades, not_measured, left_out)


def _plots(views: Connection, name: str, blame: PlottedCulprit, axis: TimeAxis) -> Iterator[Plot]:
    source, readings = SOURCES[name], queries.text(f"sources/{name}")
    if source.is_polled:
        readings = queries.text("polled").format(readings=readings)
    query = queries.text("spread").format(readings=readings)
    read_from = axis.since - (POLL_HOLDS_S if source.is_polled else 0)
    rows = queries.rows(views, query, **axis._asdict(), **blame._asdict(), read_from=read_from, hold_s=POLL_HOLDS_S)
    for key, measure in source.measures.items():
        culprit, peers = (_spread([row for row in rows if row["blamed"] is side], key, axis) for side in (True, False))
        if culprit or peers:
            yield Plot(key, measure.layer, measure.title, measure.unit, source.device, culprit, peers)


def _spread(rows: list[dict[str, Any]], measure: str, axis: TimeAxis) -> DeviceRange | None:
    steps = {row["slot"]: row[measure] for row in rows if row[measure]["devices"]}
    if not steps:
        return None

    def series(statistic: str) -> list[float | None]:
        return [float(f"{steps[slot][statistic]:.4g}") if slot in steps else None for slot in range(axis.points)]

    return DeviceRange(max(step["devices"] for step in steps.values()), *map(series, ("low", "median", "high")))
