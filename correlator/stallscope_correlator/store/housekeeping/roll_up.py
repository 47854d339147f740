"""Rolls up telemetry: adds each raw row to its minute exactly once, and recomputes the hours that this changes.

No raw row is read twice, so one that comes late is counted rightly even if those around it have been removed.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import msgspec
import polars as pl

from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.housekeeping import aggregates, last_seen
from stallscope_correlator.store.roll_up_columns import MINUTE_MS, SUMMARISED
from stallscope_correlator.store.schemas import SCHEMAS, conform
from stallscope_correlator.store.writer import Change, Store

ROWS_AT_ONCE = 3_000_000
"""A backlog is taken in steps, so that analysis goes on."""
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
            raw = _joined(table, (change.take_rows(file).lazy() for file in files))  # This checks their checksums.
            add_raw(change, table, raw)
            for file in files:
                change.manifest.files.append(msgspec.structs.replace(file, stage="rolled_up"))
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


def _add(change: Change, table: str, new: pl.DataFrame) -> None:
    minutes, hours = f"{table}_minutes", f"{table}_hours"
    if new.is_empty():
        return
    earlier = _take(change, minutes, new)
    merged = new if earlier.is_empty() else aggregates.by_minute(table, pl.concat([earlier, new]).lazy())

    # An hour is made from its minutes. Where retention has removed those, what is new is added to it instead.
    hour = pl.col("time").dt.truncate("1h")
    minutes_removed = hour.dt.epoch("s") < change.manifest.minutes_from
    touched = new.select(hour, "node").unique()
    replaced = _take(change, hours, touched)
    others = _joined(minutes, map(change.scan, _overlapping(change, minutes, touched, length_s=3600)))
    others = others.join(touched.lazy(), left_on=[hour, "node"], right_on=SLOT, how="semi")
    whole = [others.filter(~minutes_removed), merged.lazy().filter(~minutes_removed)]
    added = [replaced.lazy().filter(minutes_removed), new.lazy().filter(minutes_removed)]
    _write(change, hours, aggregates.by_hour(table, pl.concat(whole + added)))
    _write(change, minutes, merged)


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
    near = change.manifest.files.of(table, min(starts), max(starts) + length_s - 1)
    return [file for file in near if any(file.first - length_s < start <= file.last for start in starts)]


def _joined(table: str, frames: Iterable[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat([_empty(table).lazy(), *frames], how="diagonal")


@cache
def _empty(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[table])
