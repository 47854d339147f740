"""Reads the times of many rows at once, where they are written as sacct writes them. Each row is a list of `cells`."""

from contextlib import suppress

import polars as pl

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.common.parsing.times import LAST_TIME
from stallscope_correlator.inputs.importing.row_times import LONGEST_RUN_S, Timing

_ISO = "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-5][0-9]:[0-5][0-9]$"
_UNIX = "^[1-9][0-9]{9}$"


def cell(place: int | None) -> pl.Expr:
    return pl.lit("") if place is None else pl.col("cells").list.get(place, null_on_oob=True).str.strip_chars()


def with_fitting_times(rows: pl.DataFrame, timing: Timing) -> pl.DataFrame:
    """Adds the submit, start and end times, and keeps the rows that have ended and whose times leave no doubt."""
    names = "submit_time", "start_time", "end_time"
    written = rows.select(cell(place).alias(name) for name, place in zip(names, timing.places, strict=True))
    rows = rows.with_columns(_seconds(written[name], timing, column) for column, name in enumerate(names))
    submit, start, end = map(pl.col, names)
    ran_s = (end - start).fill_null(0)
    return rows.filter(
        end.is_not_null(),
        pl.lit(timing.places[0] is None) | (submit <= pl.coalesce(start, end)),
        start.is_not_null() | written["start_time"].is_in(["None", "Unknown"]),
        ran_s.is_between(0, LONGEST_RUN_S),
        pl.lit(True) if timing.duration is None else _is_duration(cell(timing.duration), ran_s, timing.unit_s),
    )


def _seconds(written: pl.Series, timing: Timing, column: int) -> pl.Series:
    """The usual reader places each hour once. Null for other spellings, and in an hour in which the clocks change."""
    text = pl.col(written.name)
    hour = pl.when(text.str.contains(_ISO)).then(text.str.head(13))
    starts = {}
    for each in written.to_frame().select(hour.unique().drop_nulls()).to_series():
        with suppress(ValueError):
            first, last = (timing.reader.read(f"{each}:{rest}", timing.zones[column]) for rest in ("00:00", "59:59"))
            if len(first) == 1 and last == (first[0] + HOUR - 1,):
                starts[each] = first[0]
    minute, second = (text.str.slice(at, 2).cast(pl.Int64, strict=False) for at in (14, 17))
    placed = hour.replace_strict(starts, default=None, return_dtype=pl.Int64) + minute * 60 + second
    unix = pl.when(text.str.contains(_UNIX)).then(text.cast(pl.Int64, strict=False))
    return written.to_frame().select(pl.coalesce(placed, pl.when(unix < LAST_TIME).then(unix)).alias(written.name))[
        :, 0
    ]


def _is_duration(written: pl.Expr, seconds: pl.Expr, unit_s: float | None) -> pl.Expr:
    """Whether a cell says just that, as `ElapsedRaw` or as `Elapsed` would."""
    if unit_s == 1:
        return written == seconds.cast(pl.String)
    clock = (seconds % DAY * 10**9).cast(pl.Time).dt.to_string("%T")
    return written == pl.when(seconds >= DAY).then(pl.format("{}-{}", seconds // DAY, clock)).otherwise(clock)
