"""Finds early warnings in telemetry, and keeps the `risks` and `versions` records up to date. See docs/risks.md."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import polars as pl
from msgspec.structs import replace

from stallscope_collector.clock import MINUTE, STEP_S
from stallscope_correlator.analysis.risks import checks, cursor
from stallscope_correlator.analysis.risks.episodes import Episodes
from stallscope_correlator.analysis.risks.kind import kinds
from stallscope_correlator.analysis.risks.queries import RiskQueries, sql
from stallscope_correlator.common.records.risks import Risk, Version
from stallscope_correlator.store import clock_rewind, records
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import TELEMETRY
from stallscope_correlator.store.writer import Store

LONGEST_STEP_S = 60 * MINUTE
LITTLE_LATE_S = 3 * MINUTE


def update(store: Store, until: int) -> None:
    """Read what is new, up to `until`. Call it before roll-ups and compaction, which hide that a row came late."""
    before = cursor.read(store)
    telemetry = (file for file in store.manifest.loose if file.table in TELEMETRY)
    unmerged = {file.path: file.first for file in telemetry if file.stage == "new" and not file.merges}
    new = unmerged.keys() - before.files
    since = min([before.until, *(unmerged[path] - 1 for path in new)])
    until, snapshot = max(until, before.until), store.snapshot()
    late_from = min(since, before.late_from or since)
    is_mid_minute = before.until < until and before.until // MINUTE == until // MINUTE
    # In a large fleet some rows are late in every cycle. Until the minute ends, only the new files are read for them.
    if defers := is_mid_minute and until - LITTLE_LATE_S < late_from < before.until:
        snapshot = _without(snapshot, lambda file: file.last <= before.until and file.path not in new)
    else:
        since = late_from
    if since >= until:
        return
    reads_again = since < before.until or not before.until
    known = records.active(store.snapshot(), Risk, after=since) if reads_again else []
    episodes = Episodes(before.episodes, ended=[risk for risk in known if risk.end_time and risk.end_time <= until])
    # Slow kinds wait for a minute to be complete, except in a replay, whose last minute never will be.
    slow_until = 0 if defers else until if until - since > MINUTE else until // MINUTE * MINUTE
    if not defers and since < (judged_until := (before.late_from or before.until) // MINUTE * MINUTE):
        nodes = _nodes_with_rows(snapshot, new, judged_until)
        for seconds in _steps(snapshot, since, judged_until):
            _advance(store, partial(RiskQueries, snapshot, nodes), episodes, seconds, slow_until)
        since = judged_until
    for seconds in _steps(snapshot, since, until):
        _advance(store, partial(RiskQueries, snapshot, None), episodes, seconds, slow_until)
    # After the records, so that a crash between the two only repeats work.
    current = list(episodes.current.values())
    cursor.write(store, cursor.RiskCursor(until, current, frozenset(unmerged), late_from if defers else None))


def rewind(store: Store, now: int) -> None:
    """Go on from `now`, after the clock has been set back. Open risks that start later start now instead."""
    if (before := cursor.read(store)).until > now + STEP_S:
        with store.change() as change:
            clock_rewind.start_now(change, Risk, now)
        episodes = [episode.as_of(now) for episode in before.episodes]
        cursor.write(store, cursor.RiskCursor(now - MINUTE, episodes, before.files))


def _without(snapshot: Snapshot, is_left_out: Callable[[DataFile], bool]) -> Snapshot:
    loose = [file for file in snapshot.manifest.loose if file.table not in TELEMETRY or not is_left_out(file)]
    indexes = [index for index in snapshot.manifest.indexes if index.table not in TELEMETRY]
    return Snapshot(snapshot.folder, replace(snapshot.manifest, loose=loose, indexes=indexes))


def _nodes_with_rows(snapshot: Snapshot, paths: set[str], until: int) -> set[str]:
    files = (file for file in snapshot.manifest.loose if file.path in paths and file.first <= until)
    nodes = [snapshot.scan(file).filter(pl.col("time").dt.epoch("s") <= until).select("node") for file in files]
    return set(pl.concat(nodes).unique().collect()["node"]) if nodes else set()


def _steps(snapshot: Snapshot, since: int, until: int) -> Iterator[range]:
    """Spans of bounded length, which skip the hours in which there is no file."""
    while since < until:
        whole_minutes = since // MINUTE * MINUTE
        ahead = (file for table in TELEMETRY for file in snapshot.files(table, whole_minutes + 1))
        next_row = max(since, min((file.first for file in ahead), default=until))
        end = min(until, next_row // MINUTE * MINUTE + LONGEST_STEP_S)
        yield range(since, end)
        since = end


def _advance(
    store: Store, queries: Callable[..., RiskQueries], episodes: Episodes, seconds: range, slow_until: int
) -> None:
    since, until = seconds.start, seconds.stop
    watched = {subject.node for subject in episodes.awaited(until) if subject.node}
    span = cache(partial(queries, watched))
    slow = since // MINUTE * MINUTE, min(until, slow_until)
    for kind in kinds():
        start, end = (since, until) if kind.at_once else slow
        if start < end:
            checks.judge(kind, span(start - kind.lookback_s, end), start, episodes)
    versions = pl.DataFrame()
    if slow[0] < slow[1]:
        checks.end_risks_of_what_is_gone(span(*slow), episodes)
        if span(*slow).has_rows_for(sql("versions")):
            versions = span(*slow).frame(sql("versions"))
    with store.change() as change:
        if changed := episodes.changes():
            records.put(change, Risk, changed)
        if not versions.is_empty():
            records.put(change, Version, versions)
