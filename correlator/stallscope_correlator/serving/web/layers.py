"""Loads the plots of every layer on one time axis, with the culprit's devices apart from their peers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from string import Formatter
from typing import Any, NamedTuple

import msgspec
import polars as pl

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_correlator.serving.web import queries
from stallscope_correlator.serving.web.measures import LAYERS, SOURCES
from stallscope_correlator.serving.web.time_axis import LONGEST_RAW_S, TimeAxis, raw_part, window
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection, Snapshot

POLL_HOLDS_S = 60
MOST_NODES, FEWEST_NODES = 64, 16
"""Of the culprit's, and as many peers. The more rows each has in the range, the fewer are plotted."""
NODE_ROWS = 12_000
NODES_PER_SWITCH = 8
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
    snapshot: Snapshot,
    attempts: Sequence[AttemptKey],
    blame: PlottedCulprit,
    shades: list[StallSpan],
    span: tuple[int, int],
    sources: Collection[str] = SOURCES,
) -> Layers:
    schema = {"cluster": pl.String, "job": pl.String, "attempt": pl.Int64}
    database.register(views, "given_attempts", pl.DataFrame(attempts, schema, orient="row"))
    database.register(views, "given_culprits", pl.DataFrame({"node": blame.nodes}, {"node": pl.String}))
    first_attempt = min((attempt or 0 for _, _, attempt in attempts), default=span[0])
    given = {"since": span[0], "until": span[1], "first_attempt": first_attempt, **blame._asdict()}
    # Files are sorted by node, so a long range is read much faster for nodes whose names follow each other.
    given["in_order"] = span[1] - span[0] > LONGEST_RAW_S
    for name in ("chosen", "job_gpus", "workloads", "hosts"):
        queries.run(views, f"scope/{name}", **given)
    [(nodes,)] = views.execute("SELECT count(*) FROM hosts").fetchall()
    axis = _axis(snapshot, min(nodes, MOST_NODES), *span)
    most = max(FEWEST_NODES, min(MOST_NODES, NODE_ROWS * axis.resolution_s // (axis.until - axis.since)))
    given |= axis._asdict() | {"most_nodes": most, "most_switches": most // NODES_PER_SWITCH}
    for name in ("members", "dependencies"):
        queries.run(views, f"scope/{name}", **given)
    [sample] = queries.run(views, "scope/sample", **given)
    plots = [plot for name in sources for plot in _plots(views, snapshot, name, axis, sample, given)]
    plots.sort(key=lambda plot: list(LAYERS).index(plot.layer))
    expected = (layer for layer in LAYERS if attempts or layer != "work")
    not_measured = [layer for layer in expected if all(plot.layer != layer for plot in plots)]
    return Layers(*axis, plots, shades, not_measured, sample["nodes_left_out"])


def _axis(snapshot: Snapshot, nodes: int, since: int, until: int) -> TimeAxis:
    manifest = snapshot.manifest
    # Retention removes whole files, so some raw rows are older than its mark.
    if since < manifest.raw_from and until - since <= LONGEST_RAW_S:
        files = snapshot.files("gpu", since, until)
        if kept := raw_part(since, until, ((each.first, each.last) for each in files)):
            return window(*kept, nodes, len(manifest.latest))
    return window(since, until, nodes, len(manifest.latest), manifest.raw_from, manifest.minutes_from)


def _plots(
    views: Connection, snapshot: Snapshot, name: str, axis: TimeAxis, sample: Mapping[str, Any], given: dict[str, Any]
) -> Iterator[Plot]:
    source, readings = SOURCES[name], queries.text(f"sources/{name}")
    if name != "timeline" and not snapshot.has(name) and not snapshot.has(f"{name}_hours"):
        return
    tables = {table for _, table, _, _ in Formatter().parse(readings) if table}
    readings = readings.format(**{table: _rows_of(snapshot, table, axis, sample) for table in tables})
    if source.is_polled and axis.resolution_s == 1:
        readings = queries.text("polled").format(readings=readings)
    rows = queries.rows(views, queries.text("device_range").format(readings=readings), **given, hold_s=POLL_HOLDS_S)
    for key, measure in source.measures.items():
        culprit, peers = (_range([row for row in rows if row["blamed"] is side], key, axis) for side in (True, False))
        if culprit or peers:
            yield Plot(key, measure.layer, measure.title, measure.unit, source.device, culprit, peers)


def _rows_of(snapshot: Snapshot, table: str, axis: TimeAxis, sample: Mapping[str, Any]) -> str:
    """A subquery. Its filters are constants, so that DuckDB applies them while it reads the files."""
    is_polled = table in SOURCES and SOURCES[table].is_polled
    resolution_s = axis.resolution_s if snapshot.has(f"{table}_hours") else 1
    if resolution_s == 1:  # A raw row's time is the end of its second, and a roll-up's is its start.
        stored, first, last = table, axis.since + 1 - POLL_HOLDS_S * is_polled, axis.until
    else:
        stored, first, last = (
            f"{table}_{ {MINUTE: 'minutes', HOUR: 'hours'}[resolution_s] }",
            axis.since,
            axis.until - 1,
        )
    wanted = f"time BETWEEN to_timestamp({first}) AND to_timestamp({last})"
    if column := "switch" if table == "switch_port" else None if is_polled else "node":
        names = [database.text(name) for name in sorted(sample[column] or [""])]
        wanted += f" AND {column} BETWEEN {names[0]} AND {names[-1]} AND {column} IN ({', '.join(names)})"
    return f"(SELECT *, {resolution_s} AS resolution_s FROM _files_{stored}({first}, {last}) WHERE {wanted})"


def _range(rows: list[dict[str, Any]], measure: str, axis: TimeAxis) -> DeviceRange | None:
    steps = {row["slot"]: row[measure] for row in rows if row[measure]["devices"]}
    if not steps:
        return None

    def series(statistic: str) -> list[float | None]:
        return [float(f"{steps[slot][statistic]:.4g}") if slot in steps else None for slot in range(axis.points)]

    return DeviceRange(max(step["devices"] for step in steps.values()), *map(series, ("low", "median", "high")))
