"""Adds each raw row to its minute exactly once, and works out again the hours that this changes.

No raw row is read twice, so one that comes late is counted rightly even if those around it have been removed.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import msgspec
import polars as pl

from stallscope_correlator.history import combining, sightings
from stallscope_correlator.store.manifest import Part
from stallscope_correlator.store.schemas import SCHEMAS, conform
from stallscope_correlator.store.summaries import MINUTE_MS, SUMMARISED
from stallscope_correlator.store.writer import Change, Store

ROWS_AT_ONCE = 3_000_000
"""A backlog is taken in steps, so that analysis goes on."""
SLOT = ["time", "node"]


def roll_up(store: Store) -> bool:
    """Return whether more rows are waiting."""
    waiting = [part for part in store.manifest.loose if part.table in SUMMARISED and part.stage == "new"]
    taken, rows = defaultdict(list), 0
    for part in sorted(waiting, key=lambda part: part.last, reverse=True):
        if rows < ROWS_AT_ONCE:
            taken[part.table].append(part)
            rows += part.rows
    with store.change() as change:
        for table, parts in taken.items():
            raw = _joined(table, (change.take_part(part).lazy() for part in parts))  # This checks their checksums.
            _add(change, table, combining.raw_by_minute(table, raw))
            sightings.note(change, table, raw.with_columns(first_time="time"))
            for part in parts:
                change.manifest.parts.append(msgspec.structs.replace(part, stage="rolled_up"))
    return sum(map(len, taken.values())) < len(waiting)


def add_minutes(change: Change, table: str, rows: pl.DataFrame) -> None:
    """Write history that has no raw rows. Each row is one device's minute, and `time` its start in Unix seconds.

    The table's own columns are enough. Any of a roll-up's, such as `power_w_max`, may be given as well.
    """
    defaults = {"samples": 1, "covered_ms": MINUTE_MS}
    wanted = {*SCHEMAS[table], *rows.columns, *defaults}
    whole = conform(f"{table}_minutes", rows).select(name for name in SCHEMAS[f"{table}_minutes"] if name in wanted)
    minutes = combining.steady(table, whole.lazy().with_columns(pl.col(n).fill_null(v) for n, v in defaults.items()))
    _add(change, table, combining.by_minute(table, minutes))
    first, last = (pl.col("time") + pl.duration(seconds=seconds) for seconds in (1, 60))
    sightings.note(change, table, minutes.with_columns(first_time=first, time=last))


def _add(change: Change, table: str, new: pl.DataFrame) -> None:
    minutes, hours = f"{table}_minutes", f"{table}_hours"
    if new.is_empty():
        return
    earlier = _take(change, minutes, new)
    merged = new if earlier.is_empty() else combining.by_minute(table, pl.concat([earlier, new]).lazy())

    # An hour is made from its minutes. Where retention has removed those, what is new is added to it instead.
    hour = pl.col("time").dt.truncate("1h")
    thinned = hour.dt.epoch("s") < change.manifest.minutes_from
    touched = new.select(hour, "node").unique()
    replaced = _take(change, hours, touched)
    others = _joined(minutes, map(change.scan, _reaching(change, minutes, touched, length_s=3600)))
    others = others.join(touched.lazy(), left_on=[hour, "node"], right_on=SLOT, how="semi")
    whole = [others.filter(~thinned), merged.lazy().filter(~thinned)]
    added = [replaced.lazy().filter(thinned), new.lazy().filter(thinned)]
    _write(change, hours, combining.by_hour(table, pl.concat(whole + added)))
    _write(change, minutes, merged)


def _take(change: Change, table: str, like: pl.DataFrame) -> pl.DataFrame:
    """Remove and return the stored rows that share a time and a node with any of these."""
    slots, taken = like.select(SLOT).unique(), [_nothing(table)]
    for part in _reaching(change, table, slots, length_s=1):
        if not change.scan(part).select(SLOT).join(slots.lazy(), SLOT, how="semi").collect().is_empty():
            rows = change.take_part(part)
            taken.append(rows.join(slots, SLOT, how="semi"))
            change.add_part(table, rows.join(slots, SLOT, how="anti", maintain_order="left"), part.merges)
    return pl.concat(taken, how="diagonal")


def _write(change: Change, table: str, rows: pl.DataFrame) -> None:
    """The newest rows are the likeliest to change again, so they get a small file of their own."""
    newest = pl.col("time") == pl.col("time").max()
    change.add_part(table, rows.filter(~newest))
    change.add_part(table, rows.filter(newest))


def _reaching(change: Change, table: str, slots: pl.DataFrame, length_s: int) -> list[Part]:
    starts = slots["time"].unique().dt.epoch("s").to_list()
    near = change.manifest.parts.of(table, min(starts), max(starts) + length_s - 1)
    return [part for part in near if any(part.first - length_s < start <= part.last for start in starts)]


def _joined(table: str, frames: Iterable[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat([_nothing(table).lazy(), *frames], how="diagonal")


@cache
def _nothing(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[table])
