"""Aggregates telemetry by the minute and by the hour. A raw row is treated as a roll-up of one sample."""

from functools import cache

import polars as pl

from stallscope_collector.tables import TABLES
from stallscope_correlator.store.roll_up_columns import MINUTE_MS, RollUpColumn, is_polled, summaries
from stallscope_correlator.store.schemas import ROLL_UPS


def as_samples(table: str, raw: pl.LazyFrame) -> pl.LazyFrame:
    """Raw rows with a roll-up's columns, each dated by its minute. A raw row's time is the end of its second."""
    if "interval_ms" in TABLES[table].columns:
        covered = pl.col("interval_ms").fill_null(1000).clip(1)
    else:
        covered = pl.lit((TABLES[table].every_s or 0) * 1000 or MINUTE_MS)
    minute = (pl.col("time") - pl.duration(seconds=1)).dt.truncate("1m")
    return steady(table, raw.with_columns(time=minute, samples=1, covered_ms=covered))


def steady(table: str, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add the extremes that rows lack, as if each value had held throughout `covered_ms`."""
    return rows.select(_completed(table, frozenset(rows.collect_schema())))


def raw_by_minute(table: str, raw: pl.LazyFrame) -> pl.DataFrame:
    """Where each raw row stands for as long as any other, a plain mean is right, and far cheaper."""
    if TABLES[table].every_s or is_polled(table):
        return _combined(table, as_samples(table, raw), weight=None, covered=_minute_covered(table))
    return by_minute(table, as_samples(table, raw))


def by_minute(table: str, rows: pl.LazyFrame) -> pl.DataFrame:
    return _combined(table, rows, "samples" if is_polled(table) else "covered_ms", _minute_covered(table))


def by_hour(table: str, rows: pl.LazyFrame) -> pl.DataFrame:
    hourly = rows.with_columns(pl.col("time").dt.truncate("1h"))
    return _combined(table, hourly, weight="covered_ms", covered=pl.col("covered_ms").sum())


def not_yet_covered(table: str, new: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Drop the minutes of a device that are whole already, as when Prometheus stood in for its agent."""
    if is_polled(table):
        return new
    whole = earlier.filter(pl.col("covered_ms") == MINUTE_MS)
    return new.join(whole, _identity(table), how="anti", nulls_equal=True, maintain_order="left")


def _identity(table: str) -> list[str]:
    return ["node", *(each.name for each in summaries(table) if each.rule == "identity"), "time"]


def _minute_covered(table: str) -> pl.Expr:
    return pl.col("covered_ms").max() if is_polled(table) else pl.col("covered_ms").sum()


def _combined(table: str, rows: pl.LazyFrame, weight: str | None, covered: pl.Expr) -> pl.DataFrame:
    combined = rows.group_by(identity := _identity(table)).agg(
        *_values(table, weight), pl.col("samples").sum(), covered
    )
    return combined.select(*ROLL_UPS[f"{table}_minutes"]).collect().sort(identity)


@cache  # Building expressions costs more than running them on a small cluster.
def _completed(table: str, given: frozenset[str]) -> list[pl.Expr]:
    def value(summary: RollUpColumn) -> pl.Expr:
        source = pl.col(summary.source)
        return source * 1000.0 / pl.col("covered_ms") if summary.rule == "peak_rate" else source

    made = {each.name: value(each) for each in summaries(table) if each.name not in given}
    return [
        made.get(name, pl.col(name)).cast(dtype).alias(name) for name, dtype in ROLL_UPS[f"{table}_minutes"].items()
    ]


@cache
def _values(table: str, weight: str | None) -> list[pl.Expr]:
    combined = (each for each in summaries(table) if each.rule != "identity")
    return [_value(table, each, weight).cast(each.dtype).alias(each.name) for each in combined]


def _value(table: str, summary: RollUpColumn, weight: str | None) -> pl.Expr:
    column = pl.col(summary.name)
    match summary.rule:
        case "mean" if weight:
            total, weights = column.cast(pl.Float64) * pl.col(weight), column.is_not_null() * pl.col(weight)
            return (total.sum() / weights.sum()).fill_nan(None)
        case "mean":
            return column.cast(pl.Float64).mean()
        case "sum":
            return pl.when(column.count() > 0).then(column.sum())
        case "min":
            return column.min()
        case "any_bit":
            return column.bitwise_or()
        case "worst":
            ranks = {text: rank for rank, text in enumerate(TABLES[table].columns[summary.source].worst_first)}
            if not ranks:
                return column.min()
            rank = column.replace_strict(ranks, default=-1, return_dtype=pl.Int64)
            return column.sort_by(rank, column).drop_nulls().first()
        case _:
            return column.max()
