"""Analyses the newest rows, in each cycle of a running correlator.

A minute becomes final two minutes after its end, in one step from the last saved state. By then a slow scheduler and a
node that is a little behind have had their say, so they need no rerun. Everything later is provisional.
"""

from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.culprits import aggressor
from stallscope_correlator.analysis.driver import results, saved_states, spans, upgrade
from stallscope_correlator.analysis.driver.next_minute import NextMinute
from stallscope_correlator.analysis.driver.shards import Shards, Task
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.readings import Readings
from stallscope_correlator.analysis.stalls.verdicts import Findings
from stallscope_correlator.analysis.state import State
from stallscope_correlator.analysis.step import CACHED_CONTEXT_S, Results, Step, StepInputs, advance
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.reruns import LOOKAHEAD_S
from stallscope_correlator.store.writer import Change, Store

FINAL_AFTER_S = 2 * MINUTE
LONGEST_WAIT_S, GIVEN_UP_AFTER_S = 10, 30
"""A node's rows are waited for so long, unless it has been silent for longer than that."""
IN_MEMORY_S = 10 * MINUTE
"""Rows that are older than this are read for one step only."""


def watermark(manifest: Manifest, now: float) -> int:
    """The time up to which every node has reported, except that a silent one is not waited for long."""
    awaited = [last for last in manifest.latest.values() if last > now - GIVEN_UP_AFTER_S]
    complete = max(min(awaited, default=int(now)), int(now) - LONGEST_WAIT_S)
    # Rows from Prometheus come later than agents' do, and are waited for as long as the server answers.
    if manifest.scraping.nodes and manifest.scraping.until > now - manifest.silent_after_s:
        complete = min(complete, manifest.scraping.until)
    return min(complete, manifest.newest, int(now))


@dataclass
class _Provisional:
    """What is kept from one cycle to the next. At most the last `LOOKAHEAD_S` are judged again."""

    saved_as: str
    """The file of the final state on which it rests."""
    state: State
    results: Results = field(default_factory=dict)
    timeline_files: set[str] = field(default_factory=set)
    """The timeline is too large to write again in each cycle."""
    findings: Findings = field(default_factory=dict)
    has_missed_rows: bool = False
    next_minute: NextMinute | None = None


class LiveAnalysis:
    def __init__(
        self, store: Store, startup_grace_s: int, shards: Shards | None = None, thread: Executor | None = None
    ) -> None:
        """A large fleet's final minutes are worked out on `thread`."""
        self._store = store
        self._startup_grace_s = startup_grace_s
        self._shards = shards
        self._thread = thread or ThreadPoolExecutor(1)
        self.forget()

    def add(self, frames: Mapping[str, pl.DataFrame]) -> None:
        """Take the rows that are being stored. Without this, use each object for one update only."""
        self._readings.add(frames)

    def forget(self) -> None:
        """Drop all that is in memory, after a change has failed. The next update goes on from the store."""
        self._readings = Readings(self._store.snapshot(), is_fed=True)
        self._provisional: _Provisional | None = None

    def update(self, until: int, *, expects_rows: bool = False) -> None:
        try:
            with self._store.change() as change:
                if until >= change.manifest.final_until:  # Otherwise the clock is behind, and is waited for.
                    self._update(change, until, expects_rows)
        except BaseException:
            self.forget()
            raise

    def _update(self, change: Change, until: int, expects_rows: bool) -> None:
        manifest, kept = change.manifest, self._provisional
        self._readings.snapshot = self._store.snapshot()
        if kept:
            kept.has_missed_rows |= (manifest.unanalysed_from or FOREVER) <= (manifest.analysed_until or 0)
        if kept and kept.next_minute:
            kept.next_minute.note_changes(manifest)
        if not kept or _must_start_over(kept, manifest, until, expects_rows):
            self._provisional = None  # Its memory is needed.
            state = self._finalise(change, until)
            kept = _Provisional(manifest.states[state.until], state)
        elif kept.next_minute and kept.next_minute.is_done:
            kept = self._store_next_minute(change, kept.next_minute, kept.findings)
        elif until == manifest.analysed_until and not manifest.unanalysed_from:
            return
        self._provisional = kept
        self._extend(change, kept, until)
        if _minutes_due(manifest, until) and not kept.next_minute:
            state = saved_states.start_by(change.snapshot(), manifest.final_until).state
            if state.until != manifest.final_until:  # The last state is damaged, so final results are made again.
                self._provisional = None
                self._update(change, until, expects_rows)
                return
            advance_to = partial(self._advance, self._readings.as_of_now(), state, until=until)
            kept.next_minute = NextMinute(self._thread, advance_to, manifest, until)
        manifest.unanalysed_from, manifest.analysed_until = None, until

    def _store_next_minute(self, change: Change, next_minute: NextMinute, findings: Findings) -> _Provisional:
        worked, change.manifest.finalising_until = next_minute.result(), 0
        change.withdraw_after(change.manifest.final_until)
        results.store(change, worked.final)
        saved_states.save(change, [worked.final_state])
        self._forget_rows_before(worked.final_state)
        saved_as = change.manifest.states[worked.final_state.until]
        # The blocks that came meanwhile are judged again, but their culprits have been searched for.
        later = {key: found for key, found in findings.items() if key[2] > worked.newest_state.until}
        return _Provisional(
            saved_as,
            worked.newest_state,
            worked.provisional,
            findings=later,
            has_missed_rows=next_minute.has_missed_rows,
        )

    def _finalise(self, change: Change, until: int) -> State:
        """Withdraw the provisional results, make the minutes final that are old enough, and return the last state."""
        manifest = change.manifest
        manifest.finalising_until = 0
        state, since = saved_states.start_by(change.snapshot(), manifest.final_until)
        if since > state.until:
            state, found = upgrade.warm_up(Task(change.snapshot(), state, self._startup_grace_s, [since], since))
            upgrade.cut_stalls(change, since, found)
            results.replace(change, since, FOREVER, None, {})
            saved_states.save(change, [state])
        change.withdraw_after(since)
        final_until = (until - FINAL_AFTER_S) // MINUTE * MINUTE
        while state.until < final_until:
            state, end = spans.next_step(change.snapshot(), state, final_until, len(manifest.latest))
            readings = self._readings if state.until >= until - IN_MEMORY_S else Readings(self._store.snapshot())
            step = self._advance(readings, state, spans.times_to_save(state.until, end), end + LOOKAHEAD_S)
            results.store(change, step.final)
            saved_states.save(change, step.states)
            state = step.states[-1]
        if state.until not in manifest.states:
            saved_states.save(change, [state])
        self._forget_rows_before(state)
        return state

    def _forget_rows_before(self, state: State) -> None:
        cached_s = CACHED_CONTEXT_S if self._readings.has_cached_gpus else 0
        self._readings.forget_before(state.until - max(cached_s, aggressor.WITHIN_S + aggressor.BEFORE_S))

    def _extend(self, change: Change, kept: _Provisional, until: int) -> None:
        # In a large fleet, the ledger books the first seconds of a new stall to it only when the next minute is final.
        again_s = 0 if spans.is_large(change.manifest) else LOOKAHEAD_S
        keep_at = max(kept.state.until, (until - again_s) // BLOCK_S * BLOCK_S)
        step = self._advance(self._readings, kept.state, [keep_at], max(until, kept.state.until), kept.findings)
        settled = pl.lit(max(until, change.manifest.final_until + 1))
        results.remove_provisional(change, unless=kept.timeline_files)
        kept.state, kept.results = step.states[-1], results.joined([kept.results, step.final])
        if "timeline" in kept.results:
            results.store(change, {"timeline": kept.results.pop("timeline").with_columns(settled=settled)})
            kept.timeline_files.add(change.manifest.loose[-1].path)
        whole = results.joined([kept.results, step.provisional])
        results.store(change, {table: rows.with_columns(settled=settled) for table, rows in whole.items()})

    def _advance(
        self, readings: Readings, state: State, keep_at: list[int], until: int, findings: Findings | None = None
    ) -> Step:
        """A provisional step has `findings`. A final one searches for culprits anew, because more rows have come."""
        provisional = findings is not None
        task = Task(readings.snapshot, state, self._startup_grace_s, keep_at, until, provisional)
        if self._shards and (step := self._shards.advance_live(task)):
            readings.forget_all()  # The workers read the rows themselves.
            return step
        known = {} if findings is None else findings
        inputs = StepInputs(readings, readings, self._startup_grace_s, findings=known, urgent_work=self._store.lock)
        return advance(state, inputs, keep_at, until, provisional=provisional)


def _minutes_due(manifest: Manifest, until: int) -> int:
    return max(until - FINAL_AFTER_S - manifest.final_until, 0) // MINUTE


def _must_start_over(kept: _Provisional, manifest: Manifest, until: int, expects_rows: bool) -> bool:
    """In a large fleet, rows that are a little late wait for the next final minute, unless time stands still."""
    can_wait = spans.is_large(manifest) and (expects_rows or manifest.newest > (manifest.analysed_until or FOREVER))
    if _minutes_due(manifest, until) > (can_wait or bool(kept.next_minute)) or kept.state.until > until:
        return True
    if kept.next_minute and kept.next_minute.is_outdated(manifest):
        return True
    is_outdated = kept.has_missed_rows or kept.saved_as != manifest.states.get(manifest.final_until)
    return is_outdated and not can_wait
