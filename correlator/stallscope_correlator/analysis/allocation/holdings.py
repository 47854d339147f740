"""The spans in which each job held each GPU. A GPU is known by its UUID, so none of its seconds counts twice."""

import polars as pl
from polars import col

from stallscope_collector.clock import DAY
from stallscope_correlator.analysis.allocation.grants import Grants
from stallscope_correlator.analysis.allocation.node_uses import NodeUses
from stallscope_correlator.analysis.signals.grid import key_of
from stallscope_correlator.analysis.signals.readings import Readings

LONGEST_SILENCE_S = 7 * DAY
"""A job on a node that is silent for longer is forgotten."""

_TEXT, _TIME = pl.String(), pl.Int64()
SPANS = pl.Schema(
    {"gpu": _TEXT, "job": _TEXT, "workload": _TEXT, "share": pl.Float64(), "origin": _TEXT, "granted_node": _TEXT}
    | {"node": _TEXT, "since": _TIME, "until": _TIME}
)
LAST_SEEN = pl.Schema({"gpu": _TEXT, "job": _TEXT, "node": _TEXT, "is_used": pl.Boolean(), "until": _TIME})
"""Each job on each GPU, when that GPU was last seen."""


def spans_of(readings: Readings, grants: Grants, seconds: range) -> pl.DataFrame:
    """Rows of `SPANS`. A GPU that was seen to be free has one without a job."""
    uses = NodeUses(readings, grants, seconds)
    spans = readings.assignments.of(uses.periods, uses.spell_out).select(*SPANS)
    if spans.n_unique(["gpu", "node"]) == spans["gpu"].n_unique():
        return spans
    # Two agents report one GPU, as when one is renamed or runs twice. The first to report a second keeps it.
    span = ["gpu", "node", "since", "until"]
    reports = spans.group_by(span).agg(unlisted=col("granted_node").is_null().all()).sort("since", "unlisted", "node")
    first_new = pl.max_horizontal("since", col("until").cum_max().shift().over("gpu"))
    kept = spans.join(reports.select(*span, first_new=first_new), span).with_columns(since="first_new")
    return kept.filter(col("since") < col("until")).drop("first_new")


def with_past(spans: pl.DataFrame, last_seen: pl.DataFrame) -> pl.DataFrame:
    """Add `seen_until`, when the GPU was seen before, and whether the job `was_held` and `was_used` on it then."""
    gpu_key, job_key = key_of("gpu").alias("gpu_key"), col("job").hash().alias("job_key")
    seen = pl.concat([last_seen, _as_seen(spans)]).select(
        gpu_key, job_key, "until", "is_used", has_job=col("job").is_not_null()
    )
    previous = pl.when(col("gpu_key") == col("gpu_key").shift()).then(col("until").shift())
    earlier = seen.select("gpu_key", "until").unique().sort("gpu_key", "until").with_columns(seen_until=previous)
    before = (
        seen.filter("has_job").group_by("gpu_key", "job_key", seen_until="until").agg(was_used=col("is_used").any())
    )
    return (
        spans.with_columns(gpu_key, job_key)
        .join(earlier, ["gpu_key", "until"], "left")
        .join(before, ["gpu_key", "job_key", "seen_until"], "left")
        .drop("gpu_key", "job_key")
        .with_columns(was_held=col("was_used").is_not_null(), was_used=col("was_used").fill_null(False))
    )


def last_seen_at(second: int, spans: pl.DataFrame, last_seen: pl.DataFrame) -> pl.DataFrame:
    seen = pl.concat([last_seen, _as_seen(spans.filter(col("since") < second))])
    seen = seen.with_columns(col("until").clip(upper_bound=second))
    is_last = (col("until") == col("until").max().over("gpu")) & (col("until") > second - LONGEST_SILENCE_S)
    return seen.filter(is_last).drop_nulls("job").unique()


def _as_seen(spans: pl.DataFrame) -> pl.DataFrame:
    return spans.with_columns(is_used=col("workload").is_not_null()).select(*LAST_SEEN)
