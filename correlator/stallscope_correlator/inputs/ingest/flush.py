"""Moves batches from the write-ahead log into Parquet, each exactly once."""

from collections.abc import Callable, Iterable

import polars as pl

from stallscope_collector import wire
from stallscope_correlator.inputs.ingest import deduplication
from stallscope_correlator.inputs.ingest.frame_builder import FrameBuilder
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store.writer import Change, Store

ROWS_AT_ONCE = 800_000
"""A few bytes of the log can hold many rows, so it is these that bound the memory. 4,096 nodes send 670,000."""

Listener = Callable[[dict[str, pl.DataFrame]], None]
"""It is given the rows of each table as they are written, so that it need not read them back."""


def flush_log(durable_log: WriteAheadLog, store: Store, listener: Listener | None = None) -> None:
    """Rows and the note that their segment is done are published together, so a crash can repeat nothing."""
    for segment in durable_log.seal():
        if segment > store.manifest.stored_segment:
            with store.change() as change:
                store_batches(change, durable_log.batches(segment), listener)
                change.manifest.stored_segment = segment
        durable_log.remove(segment)


def store_batches(change: Change, batches: Iterable[wire.Batch], listener: Listener | None = None) -> None:
    """Rows that reach into final results get files of their own, so that a query of the present skips them."""
    manifest, on_time, late = change.manifest, _FileBuffer(change, listener), _FileBuffer(change, listener)
    late_until = manifest.late_until
    for batch in batches:
        if batch.tables and deduplication.note_if_new(manifest.stored_batches, batch):
            manifest.latest[batch.node] = max(manifest.latest.get(batch.node, 0), *batch.times)
            (late if min(batch.times) <= late_until else on_time).add(batch)
    late.finish()
    on_time.finish()
    deduplication.forget_oldest(manifest)


class _FileBuffer:
    def __init__(self, change: Change, listener: Listener | None) -> None:
        self._change = change
        self._listener = listener
        self._tables: dict[str, FrameBuilder] = {}
        self._rows = 0
        self._nodes: set[str] = set()
        self._times: set[int] = set()

    def add(self, batch: wire.Batch) -> None:
        self._nodes.add(batch.node)
        self._times |= batch.times
        for table, block in batch.tables.items():
            if table not in self._tables:
                self._tables[table] = FrameBuilder(table)
            self._tables[table].add(batch.node, block)
            self._rows += len(block.times)
        if self._rows >= ROWS_AT_ONCE:
            self._write()

    def finish(self) -> None:
        self._write()
        manifest = self._change.manifest
        # Analysis cannot go back to where retention has removed the other rows.
        if of_use := [time for time in self._times if time >= max(manifest.raw_from, 1)]:
            manifest.analyse_from(min(of_use), max(of_use), self._nodes)

    def _write(self) -> None:
        frames = {table: self._tables.pop(table).frame() for table in [*self._tables]}
        for table, frame in frames.items():
            self._change.add_rows(table, frame)
        if frames and self._listener:
            self._listener(frames)
        self._rows = 0
