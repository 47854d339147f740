"""Keeps the signals of every device for the span of time that analysis works on.

A running correlator adds rows as they arrive. Whatever else is asked for is read from the store.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cache

import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.allocation.assignment_cache import AssignmentCache
from stallscope_correlator.analysis.allocation.processes import ProcessLog
from stallscope_correlator.analysis.signals import exporter_delay, gpu, layout, shared_gpus
from stallscope_correlator.analysis.signals.arrays import moving_max
from stallscope_correlator.analysis.signals.catalogue import GROUPS
from stallscope_correlator.analysis.signals.declaration import BLOCK_S, Signal, SignalGroup
from stallscope_correlator.analysis.signals.grid import Chunk, Grid, chunks_of, key_of, merged, spread_chunk_of
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import LONGEST_INTERVAL_S, SCHEMAS, SCRAPED

SERIES = SignalGroup("gpu", ("gpu",), "gpu", {name: Signal(value) for name, value in gpu.SERIES.items()})
_GROUPS_OF = defaultdict[str, list[SignalGroup]](list)
for _group in (SERIES, gpu.CHECKSUM, *layout.GROUPS, *GROUPS):
    _GROUPS_OF[_group.table].append(_group)


class Readings:
    def __init__(self, snapshot: Snapshot, nodes: Collection[str] | None = None, *, is_fed: bool = False) -> None:
        """`is_fed` promises that every row that is stored from now on is also given to `add`."""
        self.snapshot = snapshot
        self.nodes = nodes
        self._is_fed = is_fed
        self.forget_all()

    def forget_all(self) -> None:
        self._held: dict[str, range] = {}
        """For each table, the seconds of which it has every row."""
        self._chunks = defaultdict[SignalGroup, list[Chunk]](list)
        self._processes = ProcessLog()
        self.assignments = AssignmentCache()
        self.has_cached_gpus = False
        """Whether any GPU was seen through an exporter's cache."""

    def add(self, frames: Mapping[str, pl.DataFrame]) -> None:
        """Take rows that have just been stored, by table."""
        for table, held in self._held.items():
            if any(name in frames for name in _sources(table)):
                self._take(table, {name: frame.lazy() for name, frame in frames.items()}, held)

    def as_of_now(self) -> "Readings":
        """A copy for another thread. It shares the arrays, which never change."""
        other = copy(self)
        other._held, other._processes = dict(self._held), self._processes.as_of_now()
        other.assignments = copy(self.assignments)
        other._chunks = defaultdict(list, {group: list(chunks) for group, chunks in self._chunks.items()})
        return other

    def forget_before(self, second: int) -> None:
        self._held = {
            table: range(max(held.start, second), max(held.stop, second)) for table, held in self._held.items()
        }
        for group, chunks in self._chunks.items():
            chunks[:] = [chunk for chunk in chunks if chunk.end * _step_s(group) > second]
        self._processes.forget_before(second)
        self.assignments.forget_before(second)

    def grid(self, group: SignalGroup, seconds: range) -> Grid:
        """By the second for `SERIES`, and by the block for all others. `seconds` holds whole blocks."""
        step_s, names = _step_s(group), list(group.signals)
        self._load(group.table, range(seconds.start - group.valid_s, seconds.stop))
        steps = range((seconds.start - group.valid_s) // step_s, seconds.stop // step_s)
        no_devices = pl.DataFrame(schema={"key": pl.UInt64} | dict.fromkeys(_labels(group), pl.String))
        grid = merged(self._chunks[group], no_devices, group.signals, steps)
        for name, signal in group.signals.items():
            if signal.per:
                grid[name][:] /= grid[signal.per[0]].clip(signal.per[1])
        if earlier := group.valid_s // step_s:
            return Grid(grid.devices, names, moving_max(grid.values, earlier)[:, earlier:])
        return grid

    def processes(self, seconds: range) -> ProcessLog:
        self._load("gpu_holder", seconds)
        return self._processes

    def narrow_to(self, nodes: Collection[str]) -> None:
        """Whatever is read from now on is of these nodes only."""
        self.nodes = nodes

    def _load(self, table: str, wanted: range) -> None:
        held = self._held.get(table, range(wanted.start, wanted.start))
        # A scraped row describes the seconds before it. None reaches over a whole minute.
        end = -(-wanted.stop // MINUTE) * MINUTE
        whole = range(min(held.start, wanted.start), FOREVER if self._is_fed else max(held.stop, end))
        for missing in filter(None, (range(whole.start, held.start), range(held.stop, whole.stop))):
            for some in self._portions(table, missing):
                frames = {name: stored_rows(self.snapshot, name, some, self.nodes) for name in _sources(table)}
                self._take(table, frames, some)
        self._held[table] = whole

    def _portions(self, table: str, seconds: range) -> Iterator[range]:
        """Spans whose rows fit in memory together, without those for which there is no file."""
        files = [
            file for name in _sources(table) for file in self.snapshot.files(name, seconds.start + 1, seconds.stop)
        ]
        if files:
            first, end = (
                max(seconds.start, min(f.first for f in files) - 1),
                min(seconds.stop, max(f.last for f in files)),
            )
            step_s = MINUTE * max(1, 512 // len(self.nodes or self.snapshot.manifest.latest))
            yield from (range(start, min(start + step_s, end)) for start in range(first, end, step_s))

    def _take(self, table: str, frames: Mapping[str, pl.LazyFrame], seconds: range) -> None:
        def rows_of(name: str) -> pl.LazyFrame:
            # A row describes the second that ends at its time.
            rows = frames.get(name, pl.LazyFrame(schema=SCHEMAS[name])).with_columns(t=col("time").dt.epoch("s") - 1)
            return rows.filter(col("t").is_between(seconds.start, seconds.stop - 1))

        rows = rows_of(table)
        if table == "gpu_holder":
            is_cached = (col("activity_age_ms") > 1000 * exporter_delay.STALE_S) | col("interval_ms").is_not_null()
            odd = (
                rows_of("gpu")
                .filter((col("lost") == 1) | is_cached)
                .select("node", "t", "gpu", "lost", "interval_ms", is_cached)
                .collect()
            )
            self.has_cached_gpus |= odd["activity_age_ms"].any()
            self._processes.add(rows, odd.lazy())
        elif table == "gpu":
            if len(sharing := rows_of("gpu_holder").filter(col("sharing").is_not_null()).collect()):
                rows = pl.concat([rows, shared_gpus.slice_rows(rows, sharing.lazy())], how="diagonal_relaxed")
            rows = gpu.prepared(rows).collect().lazy()
        groups = _GROUPS_OF[table]
        every = pl.collect_all(rows.filter(group.rows).select(_columns(group)) for group in groups)
        for group, chosen in zip(groups, every, strict=True):
            if (is_long := chosen["steps"] > 1).any():
                long = chosen.filter(is_long)
                self._keep(group, spread_chunk_of(long, _labels(group), list(group.signals), _step_s(group)))
            for chunk in chunks_of(chosen.filter(~is_long), _labels(group), list(group.signals), _step_s(group)):
                self._keep(group, chunk)

    def _keep(self, group: SignalGroup, chunk: Chunk) -> None:
        """The names of devices take more memory than their values, and are mostly those of an earlier chunk."""
        alike = (each.devices for each in reversed(self._chunks[group]) if each.keys == chunk.keys)
        if (devices := next(alike, None)) is None:
            devices = chunk.devices.with_columns(col(pl.String) + "")  # A copy, which frees the texts of all the rows.
        self._chunks[group].append(replace(chunk, devices=devices))


def stored_rows(snapshot: Snapshot, table: str, seconds: range, nodes: Collection[str] | None = None) -> pl.LazyFrame:
    """The rows that describe those seconds. A column that an old file lacks is null."""
    first, last = (pl.lit(second * 10**6).cast(SCHEMAS[table]["time"]) for second in (seconds.start + 1, seconds.stop))
    wanted = col("time").is_between(first, last) & (True if nodes is None else col("node").is_in(list(nodes)))
    files = (snapshot.scan(file).filter(wanted) for file in snapshot.files(table, seconds.start + 1, seconds.stop))
    return pl.concat([pl.LazyFrame(schema=SCHEMAS[table]), *files], how="diagonal")


@cache
def _columns(group: SignalGroup) -> list[pl.Expr]:
    values = (signal.value.cast(pl.Float32).alias(name) for name, signal in group.signals.items())
    return [key_of(*group.device), col("t", *_labels(group)), _steps(group).alias("steps"), *values]


def _steps(group: SignalGroup) -> pl.Expr:
    """How many seconds or blocks a row stands for. Those after it in which it is still valid count among them."""
    if group.table not in SCRAPED or "interval_ms" not in SCHEMAS[group.table]:
        return pl.lit(1)
    seconds = col("interval_ms").fill_null(0).clip(0, 1000 * LONGEST_INTERVAL_S) // 1000
    return (seconds - group.valid_s) // _step_s(group)


def _sources(table: str) -> tuple[str, ...]:
    """A GPU's row says that it is lost, and a process's row what its share of a GPU did."""
    return ("gpu", "gpu_holder") if table in ("gpu", "gpu_holder") else (table,)


def _labels(group: SignalGroup) -> list[str]:
    return list(dict.fromkeys(("node", *group.device)))


def _step_s(group: SignalGroup) -> int:
    return 1 if group is SERIES else BLOCK_S
