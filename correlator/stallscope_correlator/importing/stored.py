"""What the data directory already holds of some jobs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import polars as pl

from stallscope_correlator.importing import Entry
from stallscope_correlator.records.jobs import Grant, Job
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import SCHEMAS, TIME

WIDEST_ZONE_GAP_S = 14 * 3600

Kind = TypeVar("Kind", Job, Grant)


def names(job: Job) -> set[str]:
    """An export may give an array task's raw id, or what it is shown as, or both."""
    return {job.job, job.shown_as or job.job}


def key(record: Job | Grant) -> tuple[str, str, int]:
    return record.cluster, record.job, record.attempt


def namesakes(snapshot: Snapshot, jobs: Sequence[Job]) -> list[Entry]:
    """The stored attempts of about that time with any of their ids, whatever the cluster."""
    first = min(job.attempt for job in jobs) - WIDEST_ZONE_GAP_S
    last = max(job.start_time or job.attempt for job in jobs) + WIDEST_ZONE_GAP_S
    ids = list({name for job in jobs for name in names(job)})
    found = _read(snapshot, Job, first, last, pl.col("job").is_in(ids) | pl.col("shown_as").is_in(ids))
    grants = defaultdict(list)
    if found:
        for grant in _read(snapshot, Grant, first, last, pl.col("job").is_in([job.job for job in found])):
            grants[key(grant)].append(grant)
    return [Entry(0, job, grants[key(job)]) for job in found]


def scan(snapshot: Snapshot, table: str, first: float = 0, last: float = float("inf")) -> pl.LazyFrame:
    """The files of a table that reach into the span, with times as Unix seconds."""
    parts = (part for part in snapshot.manifest.parts if part.table == table and part.last >= first)
    files = [
        pl.scan_parquet(snapshot.folder / part.path, glob=False, hive_partitioning=False)
        for part in parts
        if part.first <= last
    ]
    return pl.concat([pl.LazyFrame(schema=SCHEMAS[table]), *files], how="diagonal").with_columns(
        pl.col(TIME).dt.epoch("s")
    )


def _read(snapshot: Snapshot, kind: type[Kind], first: int, last: int, wanted: pl.Expr) -> list[Kind]:
    rows = scan(snapshot, kind.table, first, last).filter(wanted).collect()
    return [kind(**row) for row in rows.iter_rows(named=True)]
