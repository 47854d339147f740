"""Updates a stored attempt with what a later export says of it."""

from math import isclose

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.importing import ImportedAttempt
from stallscope_correlator.inputs.schedulers.run_periods import Period, during, periods_of, with_run_time
from stallscope_correlator.store import attempts


def updated(old: ImportedAttempt, new: ImportedAttempt, exact: bool) -> ImportedAttempt:
    if progress(new.job) < progress(old.job) or (exact and old.job.end_time is not None):
        return old
    if exact and new.job.end_time is None and any(map(_was_suspended, (old, new))):
        return old  # Only the controller can say in which period it is now.
    if exact:
        job = replace(old.job, state=new.job.state, end_time=new.job.end_time, seen_time=new.job.seen_time)
        return ImportedAttempt(new.line, job, _continued(old, new))
    new = with_key(new, *attempts.key(old.job))
    job = replace(new.job, state=old.job.state) if new.job.state == "unknown" and old.job.end_time else new.job
    if old.job.uncounted_nodes and not job.uncounted_nodes:
        job = replace(job, uncounted_nodes=[])  # None would keep what is stored.
    return ImportedAttempt(new.line, job, _replaced_grants(old.grants, new))


def _continued(old: ImportedAttempt, new: ImportedAttempt) -> list[Grant]:
    """The stored GPUs, for as long as the new entry says that the job ran."""
    known, until = periods_of(old.grants), new.job.end_time
    if not (until and new.grants and any(map(_was_suspended, (old, new)))):
        return [replace(each, end_time=each.end_time or until) for each in old.grants]
    ran_s = sum((end or until) - start for start, end in periods_of(new.grants))
    return during(old.grants, with_run_time(known, old.job.start_time or 0, until, ran_s), old.job.start_time)


def _was_suspended(entry: ImportedAttempt) -> bool:
    by_slurm = (each for each in entry.grants if each.gpus and not each.pod)
    return any(each.resumed_time or each.end_time != entry.job.end_time for each in by_slurm)


def _replaced_grants(old: list[Grant], new: ImportedAttempt) -> list[Grant]:
    """A record cannot be deleted, so a grant that no longer holds is left with no GPUs."""
    job = new.job
    periods = periods_of(new.grants) or [Period(job.start_time or 0, job.end_time)]
    if not job.end_time and any(each.end_time for each in old if each.gpus):  # An ended grant cannot be reopened.
        periods = [Period(start, end or job.seen_time) for start, end in periods]
    kept, given = (during(grants, periods, job.start_time) for grants in (old, new.grants))
    as_many = isclose(sum(each.gpus for each in kept), sum(each.gpus for each in given))
    emptied = [replace(each, gpus=0, end_time=each.end_time or job.end_time) for each in (*old, *kept)]
    return emptied + (kept if job.gpus is None or (as_many and all(each.node is None for each in given)) else given)


def with_key(entry: ImportedAttempt, cluster: str, job: str, attempt: int) -> ImportedAttempt:
    shown_as = entry.job.shown_as if entry.job.shown_as != job else None
    return ImportedAttempt(
        entry.line,
        replace(entry.job, cluster=cluster, job=job, attempt=attempt, shown_as=shown_as),
        [replace(each, cluster=cluster, job=job, attempt=attempt) for each in entry.grants],
    )


def progress(job: Job) -> tuple[bool, bool, int]:
    """Orders what two exports say of one attempt, the later last."""
    ended = job.end_time is not None
    return job.start_time is not None, ended, 0 if ended else (job.seen_time or 0) - (job.start_time or job.attempt)
