"""Removes duplicates: jobs and nodes that a scheduler reports as new, but an import or earlier poll has stored."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult
from stallscope_correlator.store import attempts, node_names, records
from stallscope_correlator.store.attempts import key
from stallscope_correlator.store.writer import Change

Stored = Sequence[tuple[Job, list[Grant]]]


def deduplicated(change: Change, result: PollResult, known: OpenRecords) -> PollResult:
    """Remove the attempts' imported copies, and return what is left to store."""
    known_keys = {key(job) for job in known.jobs}
    new = [job for job in result.jobs if key(job) not in known_keys]
    snapshot = change.snapshot()
    if not (stored := attempts.with_same_ids(snapshot, new)):
        return result
    copies = _imported_copies(new, stored, attempts.followed(snapshot))
    records.remove(change, Job, [job for job, _ in copies])
    records.remove(change, Grant, [grant for _, grants in copies for grant in grants])
    removed = {key(job) for job, _ in copies}
    jobs = [each for each in result.jobs if key(each) not in removed]
    grants = [each for each in result.grants if key(each) not in removed]
    return _with_stored_gpus(replace(result, jobs=jobs, grants=grants), stored)


def end_imported_nodes(change: Change, nodes: Sequence[NodeState], now: int) -> None:
    """An imported list of nodes holds until a scheduler lists them."""
    snapshot = change.snapshot()
    short_name = node_names.known(snapshot).short
    names = {short_name(each.node) for each in nodes}
    followed = attempts.followed(snapshot) | {each.cluster for each in nodes}
    imported = (each for each in records.active(snapshot, NodeState) if each.cluster not in followed)
    records.put(
        change, NodeState, records.restated((each for each in imported if short_name(each.node) in names), (), now)
    )


def _imported_copies(new: Sequence[Job], stored: Stored, followed: Collection[str]) -> Stored:
    """An import may have had another name for the cluster, the wrong zone, or no submit times."""
    reported = defaultdict(list)
    for job in new:
        for name in attempts.names(job):
            reported[name].append(job)
    return [
        (old, grants)
        for old, grants in stored
        if (old.cluster not in followed or (old.cluster == new[0].cluster and old.submit_time is None))
        and any(_is_copy(old, job) for name in attempts.names(old) for job in reported[name] if key(job) != key(old))
    ]


def _is_copy(old: Job, new: Job) -> bool:
    if old.start_time is not None and old.start_time == new.start_time:
        return True
    if (old.start_time and not new.start_time) or (old.end_time and not new.end_time):
        return False  # The stored one has progressed further, so it is an earlier attempt.
    return attempts.zone_shift(new if old.start_time else replace(new, start_time=None), old) is not None


def _with_stored_gpus(result: PollResult, stored: Stored) -> PollResult:
    """Once an attempt has ended, Slurm knows only its total, which must not replace what it held on each node."""
    ends = {key(job): job.end_time for job in result.jobs}
    settled = {
        key(job): [replace(each, end_time=ends[key(job)]) for each in grants if each.end_time == job.end_time]
        for job, grants in stored
        if job.end_time and ends.get(key(job)) and grants and not any(each.pod for each in grants)
    }
    return replace(
        result,
        jobs=[replace(job, gpus=None, gpu_model=None) if key(job) in settled else job for job in result.jobs],
        grants=[
            *(grant for grant in result.grants if key(grant) not in settled),
            *(grant for grants in settled.values() for grant in grants),
        ],
    )
