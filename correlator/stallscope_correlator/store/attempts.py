"""Finds stored job attempts by their ids, without reading all of them."""

from collections import defaultdict
from collections.abc import Collection
from typing import TypeVar

import polars as pl

from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER

WIDEST_ZONE_GAP_S = 14 * 3600
ZONE_STEP_S = 900

Key = tuple[str, str, int]
Kind = TypeVar("Kind", Job, Grant)


def names(job: Job) -> set[str]:
    """An export may give an array task's raw id, or what it is shown as, or both."""
    return {job.job, job.shown_as or job.job}


def key(record: Job | Grant) -> Key:
    return record.cluster, record.job, record.attempt


def followed(snapshot: Snapshot) -> set[str]:
    """The clusters whose records come from a scheduler. The others were imported."""
    return {state.cluster for state in records.active(snapshot, ClusterState)}


def with_same_ids(snapshot: Snapshot, jobs: Collection[Job]) -> list[tuple[Job, list[Grant]]]:
    """The stored attempts that share an id with any of these jobs and ran at about the same time, in any cluster."""
    if not jobs:
        return []
    first = min(job.attempt for job in jobs) - WIDEST_ZONE_GAP_S
    last = max(job.start_time or job.attempt for job in jobs) + WIDEST_ZONE_GAP_S
    ids = pl.Series(list({name for job in jobs for name in names(job)})).implode()
    found = _read(snapshot, Job, first, last, pl.col("job").is_in(ids) | pl.col("shown_as").is_in(ids))
    grants = defaultdict(list)
    if found:
        for grant in _read(snapshot, Grant, first, last, pl.col("job").is_in([job.job for job in found])):
            grants[key(grant)].append(grant)
    return [(job, grants[key(job)]) for job in found]


def ended_grants(snapshot: Snapshot, jobs: Collection[Job]) -> list[Grant]:
    """Those that held GPUs for some time."""
    if not (keys := set(map(key, jobs))):
        return []
    wanted = pl.col("job").is_in([job.job for job in jobs]) & (pl.col("end_time") > pl.col("start_time"))
    found = _read(snapshot, Grant, min(job.attempt for job in jobs), FOREVER, wanted)
    return [grant for grant in found if key(grant) in keys]


def stored_names(snapshot: Snapshot, jobs: pl.DataFrame) -> pl.Series:
    """The ids of the stored attempts that ran at about the same time as these jobs, in any cluster."""
    first, last = jobs.select(pl.col("attempt").min(), pl.coalesce("start_time", "attempt").max()).fill_null(0).row(0)
    stored = records.scan(snapshot, Job, first - WIDEST_ZONE_GAP_S, last + WIDEST_ZONE_GAP_S)
    return stored.select(pl.col("job").append(pl.col("shown_as")).drop_nulls()).collect().to_series()


def zone_shift(new: Job, old: Job) -> int | None:
    """The seconds between two runs, if they may be one run whose times were read in two time zones."""
    shift = (new.start_time or new.attempt) - (old.start_time or old.attempt)
    pairs = (new.submit_time, old.submit_time), (new.end_time, old.end_time)
    # A job that runs while the clocks change moves by an hour more at one end.
    alike = all(abs(ours - theirs - shift) in (0, 3600) for ours, theirs in pairs if ours and theirs)
    return shift if alike and shift % ZONE_STEP_S == 0 and abs(shift) <= WIDEST_ZONE_GAP_S else None


def _read(snapshot: Snapshot, kind: type[Kind], first: int, last: int, wanted: pl.Expr) -> list[Kind]:
    rows = records.scan(snapshot, kind, first, last).filter(wanted).collect()
    return [kind(**row) for row in rows.iter_rows(named=True)]
