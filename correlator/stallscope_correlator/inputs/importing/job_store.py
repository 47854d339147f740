"""Writes imported jobs to a data directory, whether or not a correlator is running there."""

from dataclasses import dataclass
from datetime import UTC
from pathlib import Path

import polars as pl

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.importing import (
    FileResult,
    ImportedAttempt,
    Options,
    merging,
)
from stallscope_correlator.store import attempts, inbox, manifest, records
from stallscope_correlator.store.attempts import followed
from stallscope_correlator.store.database import Snapshot

GRANT_SPANS = {"gpus": pl.Float64, "start_time": pl.Int64, "end_time": pl.Int64}


@dataclass
class JobStore:
    folder: Path
    options: Options

    def merge(self, batch: list[ImportedAttempt], result: FileResult) -> None:
        """Each batch is published before the next is compared with what is stored."""
        with inbox.recording(self.folder) as put:
            snapshot = self.snapshot()
            entries = merging.merged(snapshot, batch, followed(snapshot), self.options.zone or UTC, result)
            put(Job, records.as_frame(Job, (entry.job for entry in entries)))
            put(Grant, records.as_frame(Grant, (grant for entry in entries for grant in entry.grants)))
        held = ((grant, job) for _, job, grants in batch for grant in grants)
        spans = [(each.gpus, each.start_time, each.end_time or job.end_time or job.seen_time) for each, job in held]
        result.add(len(batch), pl.DataFrame(spans, GRANT_SPANS, orient="row"))

    def add_new(self, result: FileResult, jobs: pl.DataFrame, grants: pl.DataFrame) -> pl.Series:
        """Take those of some ended jobs that need no merging: their id is new, or they are stored just as they are."""
        with inbox.recording(self.folder) as put:
            snapshot = self.snapshot()
            usual = merging.usual_cluster(followed(snapshot))
            cluster = pl.lit(self.options.cluster) if self.options.cluster else pl.col("cluster").replace("", usual)
            jobs, grants = (each.with_columns(cluster=cluster) for each in (jobs, grants))
            stored = attempts.stored_names(snapshot, jobs).implode()
            is_known = pl.any_horizontal(pl.col("job", "shown_as").is_in(stored).fill_null(False))
            new, known = jobs.filter(~is_known), jobs.filter(is_known)
            put(Job, new)
            put(Grant, grants.join(new, "line", "semi"))
        taken = (
            new if result.earlier_zone or known.is_empty() else pl.concat([new, _unchanged(snapshot, known, grants)])
        )
        result.add(len(taken), grants.join(taken, "line", "semi"))
        result.last_time = max(result.last_time, taken.select(pl.col("end_time").max()).item() or 0)
        return taken["line"]

    def snapshot(self) -> Snapshot:
        begun = (self.folder / manifest.NAME).exists()
        return Snapshot(self.folder, manifest.read(self.folder) if begun else manifest.Manifest(manifest.VERSION))


def _unchanged(snapshot: Snapshot, jobs: pl.DataFrame, grants: pl.DataFrame) -> pl.DataFrame:
    """The jobs that equal a stored one, and have exactly its grants."""
    first, last = jobs.select(first=pl.col("attempt").min(), last=pl.col("attempt").max()).row(0)
    key, held = list(Job.key), ["node", "gpus", "start_time", "end_time"]
    stored_jobs, stored_grants = (
        records.scan(snapshot, kind, first, last).join(jobs.lazy(), key, "semi").collect() for kind in (Job, Grant)
    )
    same = jobs.join(stored_jobs, stored_jobs.columns, "semi", nulls_equal=True)
    for one, other in (grants, stored_grants), (stored_grants, grants):
        same = same.join(one.join(other, key + held, "anti", nulls_equal=True), key, "anti")
    return same
