"""Analyses the newest rows, in each cycle of a running correlator.

A minute becomes final two minutes after its end, in one step from the last saved state. By then a slow scheduler and a
node that is a little behind have had their say, so they need no rerun. Everything later is provisional.
"""

from collections.abc import Mapping

import polars as pl

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.culprits import aggressor
from stallscope_correlator.analysis.driver import results, saved_states, spans, upgrade
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.readings import Readings
from stallscope_correlator.analysis.stalls.verdicts import Findings
from stallscope_correlator.analysis.state import State
from stallscope_correlator.analysis.step import CACHED_CONTEXT_S, Inputs, Results, Step, advance
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.reruns import LOOKAHEAD_S
from stallscope_correlator.store.writer import Change, Store

FINAL_AFTER_S = 2 * MINUTE
LONGEST_WAIT_S, GIVEN_UP_AFTER_S = 10, 30
"""A node's rows are waited for so long, unless it has been silent for longer than that."""
FEW_NODES = 64
"""With no more, rows that are a little late are worked in at once. Otherwise they wait for the next final minute."""
IN_MEMORY_S = 10 * MINUTE
"""Rows that are older than this are read for one step only."""


def watermark(manifest: Manifest, now: float) -> int:
    """The time up to which every node has reported, except that a silent one is not waited for long."""
    awaited = [last for last in manifest.latest.values() if last > now - GIVEN_UP_AFTER_S]
    complete = max(min(awaited, default=int(now)), int(now) - LONGEST_WAIT_S)
    return min(complete, manifest.newest, int(now))


class LiveAnalysis:
    def __init__(self, store: Store, startup_grace_s: int, shards: Shards | None = None) -> None:
        self._store = store
        self._startup_grace_s = startup_grace_s
        self._shards = shards
        self._forget()

    def add(self, frames: Mapping[str, pl.DataFrame]) -> None:
        """Take the rows that have just been stored. Without this, use each object for one update only."""
        try:
            self._readings.add(frames)
        except BaseException:
            self._forget()
            raise

    def update(self, until: int) -> None:
        try:
            with self._store.change() as change:
                self._update(change, until)
        except BaseException:
            self._forget()  # It is ahead of the store.
            raise

    def _forget(self) -> None:
        self._readings = Readings(self._store.snapshot(), is_fed=True)
        self._saved: tuple[str, State] | None = None
        self._head: State | None = None
        """The state from which the next provisional step is taken."""
        self._so_far: Results = {}
        """The provisional results up to there, apart from the timeline, whose files are kept."""
        self._timeline_files: set[str] = set()
        self._findings: Findings = {}
        self._has_missed_rows = False

    def _update(self, change: Change, until: int) -> None:
        manifest = change.manifest
        self._readings.snapshot = self._store.snapshot()
        self._has_missed_rows |= (manifest.unanalysed_from or FOREVER) <= (manifest.analysed_until or 0)
        if manifest.final_until > until:  # The clock was ahead.
            change.withdraw_after(max((saved for saved in manifest.states if saved <= until - LOOKAHEAD_S), default=0))
        is_current = self._saved is not None and self._saved[0] == manifest.states.get(manifest.final_until)
        state, since = (self._saved[1], 0) if self._saved and is_current else self._resume(change)
        if is_current and until == manifest.analysed_until and not manifest.unanalysed_from:
            return
        is_due = state.until + MINUTE + FINAL_AFTER_S <= until or not is_current
        is_behind = self._has_missed_rows and len(manifest.latest) <= FEW_NODES
        if is_due or is_behind or not self._head or self._head.until > until:
            results.remove_provisional(change)
            self._head = self._finalise(change, state, since, until)
            self._so_far, self._timeline_files, self._findings, self._has_missed_rows = {}, set(), {}, False
        else:
            results.remove_provisional(change, unless=self._timeline_files)
        self._add_provisional(change, self._head, until)
        manifest.unanalysed_from, manifest.analysed_until = None, until

    def _resume(self, change: Change) -> saved_states.Start:
        start = saved_states.start_by(change.snapshot(), change.manifest.final_until)
        if start.since > start.state.until:
            upgrade.cut_results(change, start)
        else:
            change.withdraw_after(start.since)
        return start

    def _finalise(self, change: Change, state: State, since: int, until: int) -> State:
        manifest = change.manifest
        final_until = max((until - FINAL_AFTER_S) // MINUTE * MINUTE, since)
        while state.until < final_until:
            state, end = spans.next_step(change.snapshot(), state, final_until, len(manifest.latest))
            step = self._advance(
                state, spans.times_to_save(state.until, end), min(end + LOOKAHEAD_S, max(until, end)), until
            )
            results.store(change, results.after(step.final, since))
            saved_states.save(change, [each for each in step.states if each.until >= since])
            state = step.states[-1]
        if state.until not in manifest.states:
            saved_states.save(change, [state])
        self._saved = manifest.states[state.until], state
        self._readings.forget_before(
            state.until
            - max(CACHED_CONTEXT_S * self._readings.has_cached_gpus, aggressor.WITHIN_S + aggressor.BEFORE_S)
        )
        return state

    def _add_provisional(self, change: Change, head: State, until: int) -> None:
        """What is more than `LOOKAHEAD_S` old is kept from one cycle to the next, and the rest is judged again."""
        keep_at = max(head.until, (until - LOOKAHEAD_S) // BLOCK_S * BLOCK_S)
        step = self._advance(head, [keep_at], max(until, head.until), until, provisional=True)
        settled = pl.lit(max(until, change.manifest.final_until + 1))
        if "timeline" in step.final:
            results.store(change, {"timeline": step.final.pop("timeline").with_columns(settled=settled)})
            self._timeline_files.add(change.manifest.loose[-1].path)
        self._head, self._so_far = step.states[-1], results.joined([self._so_far, step.final])
        whole = results.joined([self._so_far, step.provisional])
        results.store(change, {table: rows.with_columns(settled=settled) for table, rows in whole.items()})

    def _advance(self, state: State, keep_at: list[int], until: int, now: int, *, provisional: bool = False) -> Step:
        snapshot = self._store.snapshot()
        if self._shards and (
            step := self._shards.advance_live(snapshot, state, self._startup_grace_s, keep_at, until, provisional)
        ):
            self._readings = Readings(snapshot, is_fed=True)  # The workers read the rows themselves.
            return step
        readings = self._readings if state.until >= now - IN_MEMORY_S else Readings(snapshot)
        inputs = Inputs(readings, readings, self._startup_grace_s, findings=self._findings)
        return advance(state, inputs, keep_at, until, provisional=provisional)
