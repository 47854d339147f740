"""Records when each GPU and source was first and last seen, so that queries need not read all of history."""

import polars as pl

from stallscope_correlator.store.schemas import LAST_SEEN
from stallscope_correlator.store.writer import Change

IDENTITIES = {"gpu": ["node", "gpu"], "gpu_info": ["node", "gpu"], "source_health": ["node", "source", "status"]}
LONGEST_GAP = pl.duration(minutes=2)


def note(change: Change, table: str, rows: pl.LazyFrame) -> None:
    """Each row says that something was seen from `first_time` to `time`."""
    if table not in IDENTITIES:
        return
    seen, identity = f"{table}_seen", IDENTITIES[table]
    new = rows.select(pl.col(name).cast(dtype) for name, dtype in LAST_SEEN[seen].items())
    stored = [change.take_rows(file).lazy() for file in change.manifest.files.of(seen)]
    both = pl.concat(
        [_spanning(new, [*identity, pl.col("time").dt.truncate("1m").alias("group")]), *stored], how="diagonal"
    )
    # A GPU gets a row for each unbroken period, because it may not have been installed between two of them.
    after_gap = pl.col("first_time") > pl.col("time").cum_max().shift() + LONGEST_GAP
    period = after_gap.fill_null(False).cum_sum().over(identity) if table == "gpu" else pl.lit(0)
    change.add_rows(seen, _spanning(both.sort("first_time").with_columns(group=period), [*identity, "group"]).collect())


def _spanning(rows: pl.LazyFrame, groups: list[str | pl.Expr]) -> pl.LazyFrame:
    """The last row of each group, with the time of its first."""
    last = pl.exclude("first_time").get(pl.col("time").arg_max())
    return rows.group_by(groups).agg(last, pl.col("first_time").min()).drop("group")
