"""Moves the store's cursors back to the present, after the clock was ahead or has been set back.

Which of the two clocks was right cannot be known. So telemetry is never touched, and results are withdrawn only if
they can be computed again.
"""

import polars as pl
from msgspec.structs import replace

from stallscope_collector.clock import DAY, HOUR, STEP_S
from stallscope_correlator.common.records import Record
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.records.refusals import RefusedNode
from stallscope_correlator.common.records.risks import Version
from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.schemas import RESULTS, TELEMETRY, TIME
from stallscope_correlator.store.writer import Change

DATED_BY_OUR_CLOCK = NodeState, Wiring, SharedPart, Version, RefusedNode
LATEST_ROWS = "gpu_info_seen", "source_health_seen"
"""These keep the latest row about each thing, so one from the future would hide every new one."""
GAP_S = 600


def furthest(manifest: Manifest) -> int:
    """The latest time that any cursor of the store has reached."""
    polls = (file.seen or 0 for file in manifest.loose if file.table == ClusterState.table)
    latest_rows = (file.last for file in manifest.files.spans(*LATEST_ROWS))
    return max(manifest.newest, manifest.analysed_until or 0, *manifest.states, *polls, *latest_rows)


def can_rewind(snapshot: Snapshot, now: int) -> bool:
    """False if results after `now` have no raw rows: retention has removed them, or the results were imported."""
    manifest = snapshot.manifest
    first_raw = min((each.first for each in manifest.files.spans(*TELEMETRY)), default=0)
    recomputable_from = max(first_raw - HOUR, manifest.raw_from)
    return now >= recomputable_from or not any(snapshot.files(table, now, recomputable_from) for table in RESULTS)


def rewind(change: Change, now: int) -> None:
    manifest, ahead = change.manifest, now + STEP_S
    # Each node stays as long silent as it was.
    step_s = manifest.newest - now
    manifest.latest = {node: last - step_s if last > ahead else last for node, last in manifest.latest.items()}
    if max([manifest.analysed_until or 0, *manifest.states]) > ahead:
        change.withdraw_after(now)
        manifest.analysed_until = None
        manifest.analyse_from(now)
    manifest.reruns = tuple(rerun for rerun in manifest.reruns if rerun.since <= ahead)
    _rewind_polls(change, now)
    _rewind_latest_rows(change, now)
    if _is_in_a_gap(change.snapshot(), now):
        for kind in DATED_BY_OUR_CLOCK:
            _end_now(change, kind, now)
            start_now(change, kind, now)


def start_now(change: Change, kind: type[Record], now: int) -> None:
    """Open records that start in the future start now instead."""
    if ahead := [each for each in records.active(change.snapshot(), kind) if (each.start_time or 0) > now + STEP_S]:
        records.remove(change, kind, ahead)
        records.put(change, kind, [replace(each, start_time=now) for each in ahead])


def _end_now(change: Change, kind: type[Record], now: int) -> None:
    current = records.active(change.snapshot(), kind, now + STEP_S)
    if ended_ahead := [each for each in current if each.end_time and (each.start_time or 0) < now]:
        records.put(change, kind, [replace(each, end_time=now) for each in ended_ahead])


def _rewind_polls(change: Change, now: int) -> None:
    """The next poll skips what ended before `seen_time`. Slurm's accounting can safely be read again."""
    snapshot, ahead = change.snapshot(), now + STEP_S
    for state in records.active(snapshot, ClusterState):
        if (state.seen_time or 0) > ahead:
            records.put(change, ClusterState, [replace(state, seen_time=now - DAY * (state.scheduler == "slurm"))])
    if jobs := [job for job in records.active(snapshot, Job) if (job.seen_time or 0) > ahead]:
        records.put(change, Job, [replace(job, seen_time=now) for job in jobs])


def _is_in_a_gap(snapshot: Snapshot, now: int) -> bool:
    """If the coming minutes have no rows, the clock had skipped them. Otherwise history repeats, and stays."""
    first, last = now + STEP_S, now + GAP_S
    inside = pl.col("time").dt.epoch("s").is_between(first, last)
    files = snapshot.files("source_health", first, last)
    return all(snapshot.scan(file).select("time").filter(inside).head(1).collect().is_empty() for file in files)


def _rewind_latest_rows(change: Change, now: int) -> None:
    present = pl.lit(now * 10**6).cast(TIME)
    for file in [file for table in LATEST_ROWS for file in change.manifest.files.of(table, now + STEP_S)]:
        rows = change.take_rows(file).with_columns(pl.col("time", "first_time").clip(upper_bound=present))
        change.add_rows(file.table, rows)
