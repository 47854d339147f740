"""Writes simulated telemetry into a data directory, or turns it into the batches that agents would send."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from stallscope_collector import wire
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.simulation.sensors.row_builder import Frames
from stallscope_correlator.store.writer import Change

FILE_S = 300


def telemetry(plan: Plan, seconds_each: int = FILE_S) -> Iterator[Frames]:
    engine, sensors = Engine(plan), Sensors(plan)
    while (left_s := plan.duration_s - engine.second) > 0:
        yield sensors.read(engine.advance(min(seconds_each, left_s)))


def store_frames(change: Change, sites: Sequence[Frames]) -> None:
    """Add one file to each table, from the frames of one or more sites."""
    manifest = change.manifest
    for table in sorted({table for frames in sites for table in frames}):
        rows = pl.concat([frames[table] for frames in sites if table in frames], how="diagonal")
        change.append(table, rows)
        for node, first, last in rows.group_by("node").agg(first=pl.min("time"), last=pl.max("time")).rows():
            manifest.analyse_from(first)
            manifest.latest[node] = max(manifest.latest.get(node, 0), last)


def batches(frames: Frames, boot: str, sequence: int) -> list[wire.Batch]:
    """One batch for each node that has rows."""
    blocks: dict[str, dict[str, wire.Block]] = defaultdict(dict)
    for table, rows in frames.items():
        for node, block in _blocks(rows.sort("node", maintain_order=True)):
            blocks[node][table] = block
    return [wire.Batch(node, boot, sequence, tables) for node, tables in blocks.items()]


def _blocks(rows: pl.DataFrame) -> Iterator[tuple[str, wire.Block]]:
    """Converts all rows at once, because a call to polars for each node would cost more than its block."""
    texts = rows.select(pl.col(pl.String)).to_dict(as_series=False)
    measures = rows.select(pl.exclude(pl.String)).drop("time")
    times, cells = rows["time"].to_list(), measures.fill_null(wire.NULL).to_numpy(order="c").astype("<i8")
    first = 0
    for node, count in Counter(texts.pop("node")).items():
        own, first = slice(first, first + count), first + count
        labels = {name: values[own] for name, values in texts.items()}
        yield node, wire.Block(times[own], labels, measures.columns, cells[own].tobytes(order="C"))
