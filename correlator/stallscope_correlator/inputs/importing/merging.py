"""Merges imported jobs with the stored ones, so that no GPU time counts twice and no exact record is lost."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, tzinfo
from functools import partial
from operator import add
from typing import TypeVar

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.importing import NO_CLUSTER, FileResult, ImportedAttempt, Problem
from stallscope_correlator.inputs.importing.matching import DEFAULT_CLUSTER, AttemptIndex
from stallscope_correlator.inputs.importing.updates import progress, updated, with_key
from stallscope_correlator.store import attempts
from stallscope_correlator.store.attempts import Key
from stallscope_correlator.store.database import Snapshot

JobOrGrant = TypeVar("JobOrGrant", Job, Grant)


def usual_cluster(followed: Collection[str]) -> str:
    """Where jobs go whose file names no cluster."""
    return next(iter(followed)) if len(followed) == 1 else DEFAULT_CLUSTER


def distinct(entries: Sequence[ImportedAttempt], refuse: Callable[[Problem], None]) -> list[ImportedAttempt]:
    """Each run once, as its most advanced entry. Exports that were joined into one file repeat runs."""
    runs: dict[tuple[str, str, int | None], ImportedAttempt] = {}
    for entry in entries:
        job = entry.job
        run = job.cluster, job.job, job.attempt if job.start_time is None else job.start_time
        other = runs.setdefault(run, entry)
        if other is not entry and _contradicts(entry, other):
            refuse(Problem(entry.line, f"it repeats the job and start of line {other.line} with other GPUs or nodes"))
        elif progress(job) > progress(other.job):
            runs[run] = entry
    return list(runs.values())


def merged(
    snapshot: Snapshot, entries: Sequence[ImportedAttempt], followed: Collection[str], zone: tzinfo, result: FileResult
) -> list[ImportedAttempt]:
    """The records to store."""
    stored = attempts.with_same_ids(snapshot, [entry.job for entry in entries])
    before = {attempts.key(job): ImportedAttempt(0, job, grants) for job, grants in stored}
    known = AttemptIndex((entry.job for entry in before.values()), followed)
    after: dict[Key, ImportedAttempt] = {}
    unmatched = []
    for entry, match in _matches(known, entries, zone, result):
        if match is None or _has_run(after.get(attempts.key(match))):
            unmatched.append(entry)
            continue
        old = before[attempts.key(match)]
        if entry.job.cluster not in (match.cluster, NO_CLUSTER):
            result.note(f"Jobs that were already stored stay in their cluster, {match.cluster!r}", entry.line)
        exact = match.cluster in followed or any(each.pod or each.gpu_indexes or each.gpu_uuids for each in old.grants)
        after[attempts.key(match)] = updated(old, entry, exact and _has_run(old))
    for entry in unmatched:
        _add(entry, entry.job.cluster or usual_cluster(followed), before, after)
    return list(after.values())


def _matches(
    known: AttemptIndex, entries: Sequence[ImportedAttempt], zone: tzinfo, result: FileResult
) -> Iterator[tuple[ImportedAttempt, Job | None]]:
    """Each entry with its stored job. Jobs that move come first, because other entries may fit the times they leave."""
    earlier, unmoved = result.earlier_zone, []
    for entry in entries:
        if earlier and (match := known.match(_with_times(entry.job, partial(_read_in, earlier, zone)))):
            result.note(f"Jobs that this file gave in the time zone {earlier} were moved", entry.line)
            yield entry, match
        else:
            unmoved.append(entry)
    for entry in unmoved:
        match = known.match_in_any_zone(entry.job) if result.is_from_slurm else None
        if match and not earlier and (shift_s := attempts.zone_shift(entry.job, match)):
            result.note("Jobs that are stored with the times of another zone keep those times", entry.line)
            back = partial(add, -shift_s)
            grants = [_with_times(each, back) for each in entry.grants]
            yield ImportedAttempt(entry.line, _with_times(entry.job, back), grants), match
        else:
            yield entry, match or known.match(entry.job)


def _read_in(other: tzinfo, zone: tzinfo, time: int) -> int:
    return int(datetime.fromtimestamp(time, zone).replace(tzinfo=other, fold=0).timestamp())


def _with_times(record: JobOrGrant, change: Callable[[int], int]) -> JobOrGrant:
    names = (name for name in record.__struct_fields__ if name == "attempt" or name.endswith("_time"))
    return replace(record, **{name: change(time) for name in names if (time := getattr(record, name)) is not None})


def _add(entry: ImportedAttempt, cluster: str, before: Collection[Key], after: dict[Key, ImportedAttempt]) -> None:
    """Some schedulers keep the submit time through a requeue. The start then tells the attempts apart."""
    job = entry.job
    key = cluster, job.job, job.attempt
    if key in before or _has_run(after.get(key)):
        if job.start_time is None:
            return
        key = cluster, job.job, job.start_time
        while key in before or key in after:
            key = cluster, job.job, key[2] + 1
    after[key] = with_key(entry, *key)


def _has_run(entry: ImportedAttempt | None) -> bool:
    return entry is not None and entry.job.start_time is not None


def _contradicts(one: ImportedAttempt, other: ImportedAttempt) -> bool:
    held = [[(grant.node, grant.gpus) for grant in entry.grants] for entry in (one, other)]
    return _has_run(one) and _has_run(other) and held[0] != held[1]
