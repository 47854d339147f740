"""Rolls up telemetry: adds each raw row to its minute exactly once, and recomputes the hours that this changes.

No raw row is read twice, so one that comes late is counted rightly even if those around it have been removed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import msgspec
import polars as pl

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_correlator.store import compaction
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.housekeeping import aggregates, last_seen
from stallscope_correlator.store.roll_up_columns import MINUTE_MS, SUMMARISED, is_polled
from stallscope_correlator.store.schemas import SCHEMAS, conform
from stallscope_correlator.store.writer import Change, Store, widened

ROWS_AT_ONCE = 3_000_000
"""A backlog is taken in steps, so that analysis goes on."""
MERGED_WITHIN_S = 3 * MINUTE
SLOT = ["time", "node"]


def roll_up(store: Store) -> bool:
    """Return whether more rows are waiting."""
    waiting = [file for file in store.manifest.loose if file.table in SUMMARISED and file.stage == "new"]
    taken, rows = defaultdict(list), 0
    for file in sorted(waiting, key=lambda file: file.last, reverse=True):
        if rows < ROWS_AT_ONCE:
            taken[file.table].append(file)
            rows += file.rows
    with store.change() as change:
        for table, files in taken.items():
            frames = _marked_as_rolled_up(change, files)
            add_raw(change, table, _joined(table, (widened(table, rows) for rows in frames)))
    return sum(map(len, taken.values())) < len(waiting)


def add_raw(change: Change, table: str, raw: pl.LazyFrame) -> None:
    _add(change, table, aggregates.raw_by_minute(table, raw))
    last_seen.note(change, table, raw.with_columns(first_time="time"))


def add_minutes(change: Change, table: str, rows: pl.DataFrame) -> None:
    """Write history that has no raw rows. Each row is one device's minute, and `time` its start in Unix seconds.

    The table's own columns are enough. Any of a roll-up's, such as `power_w_max`, may be given as well.
    """
    defaults = {"samples": 1, "covered_ms": MINUTE_MS}
    wanted = {*SCHEMAS[table], *rows.columns, *defaults}
    whole = conform(f"{table}_minutes", rows).select(name for name in SCHEMAS[f"{table}_minutes"] if name in wanted)
    minutes = aggregates.steady(table, whole.lazy().with_columns(pl.col(n).fill_null(v) for n, v in defaults.items()))
    _add(change, table, aggregates.by_minute(table, minutes))
    first, last = (pl.col("time") + pl.duration(seconds=seconds) for seconds in (1, 60))
    last_seen.note(change, table, minutes.with_columns(first_time=first, time=last))


def _marked_as_rolled_up(change: Change, files: list[DataFile]) -> Iterator[pl.DataFrame]:
    """Their rows. The newest files are also merged: they are then read once, and sorted rows add up twice as fast."""
    table, newest = files[0].table, files[0].last
    recent = (file for file in files if file.first > newest - MERGED_WITHIN_S)
    fresh = [file for file in recent if not (file.merges or compaction.is_full(file))]
    if len(fresh) >= compaction.FEWEST_PER_MERGE:
        change.add_rows(table, rows := compaction.merged(change, fresh), merges=1, stage="rolled_up")
        yield rows
        files = [file for file in files if file not in fresh]
    yield from compaction.taken(change, files)  # This checks their checksums.
    for file in files:
        change.manifest.files.append(msgspec.structs.replace(file, stage="rolled_up"))


def _add(change: Change, table: str, new: pl.DataFrame) -> None:
    minutes, hours = f"{table}_minutes", f"{table}_hours"
    if new.is_empty():
        return
    earlier = _take(change, minutes, new)
    summed = new
    if not earlier.is_empty():
        new = aggregates.not_yet_covered(table, new, earlier)
        summed = aggregates.by_minute(table, pl.concat([earlier, new]).lazy())

    # An hour is made from its minutes. What is new is added to it instead where retention has removed those, and until
    # the last minute of the hour that is under way, which would otherwise be read again sixty times.
    hour = pl.col("time").dt.truncate("1h")
    is_added_to = hour.dt.epoch("s") < change.manifest.minutes_from
    if not is_polled(table) and (newest := change.manifest.newest) % HOUR < HOUR - MINUTE:
        is_added_to |= hour.dt.epoch("s") == newest // HOUR * HOUR
    touched = summed.select(hour, "node").unique()
    replaced, remade = _take(change, hours, touched), touched.filter(~is_added_to)
    others = _joined(minutes, map(change.scan, _overlapping(change, minutes, remade, length_s=HOUR)))
    others = others.join(remade.lazy(), left_on=[hour, "node"], right_on=SLOT, how="semi")
    whole = [others, summed.lazy().filter(~is_added_to)]
    added = [replaced.lazy().filter(is_added_to), new.lazy().filter(is_added_to)]
    _write(change, hours, aggregates.by_hour(table, pl.concat(whole + added)))
    _write(change, minutes, summed)


def _take(change: Change, table: str, like: pl.DataFrame) -> pl.DataFrame:
    """Remove and return the stored rows that share a time and a node with any of these."""
    slots, taken = like.select(SLOT).unique(), [_empty(table)]
    for file in _overlapping(change, table, slots, length_s=1):
        if not change.scan(file).select(SLOT).join(slots.lazy(), SLOT, how="semi").collect().is_empty():
            rows = change.take_rows(file)
            taken.append(rows.join(slots, SLOT, how="semi"))
            change.add_rows(table, rows.join(slots, SLOT, how="anti", maintain_order="left"), file.merges)
    return pl.concat(taken, how="diagonal")


def _write(change: Change, table: str, rows: pl.DataFrame) -> None:
    """The newest rows are the likeliest to change again, so they get a small file of their own."""
    newest = pl.col("time") == pl.col("time").max()
    change.add_rows(table, rows.filter(~newest))
    change.add_rows(table, rows.filter(newest))


def _overlapping(change: Change, table: str, slots: pl.DataFrame, length_s: int) -> list[DataFile]:
    starts = slots["time"].unique().dt.epoch("s").to_list()
    near = change.manifest.files.of(table, min(starts, default=0), max(starts, default=0) + length_s - 1)
    return [file for file in near if any(file.first - length_s < start <= file.last for start in starts)]


def _joined(table: str, frames: Iterable[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat([_empty(table).lazy(), *frames], how="diagonal")


@cache
def _empty(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[table])
