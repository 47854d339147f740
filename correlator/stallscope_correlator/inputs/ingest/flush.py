"""Puts batches into Parquet, each exactly once."""

from collections.abc import Iterable, Iterator

from stallscope_collector import wire
from stallscope_correlator.inputs.ingest import deduplication
from stallscope_correlator.inputs.ingest.backfill import Backfill, can_wait_before
from stallscope_correlator.inputs.ingest.frame_builder import FrameBuilder
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.writer import Change, Store

ROWS_AT_ONCE = 600_000
"""A few bytes of the log can hold many rows, so it is these that bound the memory."""


def flush_log(durable_log: WriteAheadLog, store: Store, backfill: Backfill | None = None) -> None:
    """Rows and the note that their segment is done are published together, so a crash can repeat nothing.

    Without `backfill`, analysis goes back for late rows at once.
    """
    late = False
    for segment in durable_log.seal():
        if segment > store.manifest.stored_segment:
            with store.change() as change:
                late_before = can_wait_before(change.manifest) if backfill else 0
                late |= store_batches(change, _decoded(durable_log, segment), late_before)
                change.manifest.stored_segment = segment
        durable_log.remove(segment)
    if backfill:
        backfill.after_flush(store, more_came=late)


def store_batches(change: Change, batches: Iterable[wire.Batch], late_before: int = 0) -> bool:
    """Return whether any were late. These get files of their own, so that reading the present passes them over."""
    manifest, live, late = change.manifest, _FileBuffer(change), _FileBuffer(change)
    for batch in batches:
        if batch.tables and deduplication.note_if_new(manifest.stored_batches, batch):
            times = set[int]().union(*(block.times for block in batch.tables.values()))
            manifest.latest[batch.node] = max(manifest.latest.get(batch.node, 0), *times)
            first_of_use = min((time for time in times if time >= max(manifest.raw_from, 1)), default=FOREVER)
            (late if min(times) < late_before else live).add(batch, first_of_use)
    if live.write():
        manifest.analyse_from(live.first)
    if late.write():
        manifest.late_from = min(late.first, manifest.late_from or FOREVER)
    deduplication.forget_oldest(manifest)
    return late.first < FOREVER


class _FileBuffer:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._tables: dict[str, FrameBuilder] = {}
        self._rows = 0
        self.first = FOREVER
        """The time of its oldest row that analysis can still go back to."""

    def add(self, batch: wire.Batch, first: int) -> None:
        self.first = min(self.first, first)
        for table, block in batch.tables.items():
            if table not in self._tables:
                self._tables[table] = FrameBuilder(table)
            self._tables[table].add(batch.node, block)
            self._rows += len(block.times)
        if self._rows >= ROWS_AT_ONCE:
            self.write()

    def write(self) -> bool:
        """Return whether it has had any row for analysis."""
        for table in [*self._tables]:
            self._change.append(table, self._tables.pop(table).frame())
        self._rows = 0
        return self.first < FOREVER


def _decoded(durable_log: WriteAheadLog, segment: int) -> Iterator[wire.Batch]:
    for body in durable_log.read(segment):
        try:
            yield wire.decode(body)
        except (wire.MalformedBatchError, wire.UnsupportedBatchError) as error:  # Another release acknowledged it.
            durable_log.note_damage(segment, len(body), f"of a batch that this release cannot read ({error})")
