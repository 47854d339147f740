"""Works out final results again, a step at a time, for the jobs that late rows or `stallscope reanalyse` reach.

Each step replaces its own minutes, so every second is booked once at all times, and a restart repeats little.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.driver import results, saved_states, selection, spans, upgrade
from stallscope_correlator.analysis.driver.shards import Shards, Task
from stallscope_correlator.analysis.state import OtherRulesError, State
from stallscope_correlator.analysis.step import CACHED_CONTEXT_S
from stallscope_correlator.store.background import OutdatedError
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.reruns import LOOKAHEAD_S, Rerun
from stallscope_correlator.store.writer import Change, Store

LONGEST_WAIT_S = 2 * MINUTE
"""For minutes that are being made final. Only an overloaded or failing correlator has one under way for so long."""


@dataclass(frozen=True)
class _Progress:
    rerun: Rerun
    state: State
    warm_up_until: int
    jobs: frozenset[str] | None
    """None while it concerns every job."""


class Rerunner:
    def __init__(
        self,
        store: Store,
        startup_grace_s: int,
        shards: Shards | None = None,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store = store
        self._startup_grace_s = startup_grace_s
        self._shards = shards
        self._monotonic = monotonic
        self._progress: _Progress | None = None
        self._began = self._rests_until = monotonic()
        self._waits_until: float | None = None

    def step_unless_resting(self) -> bool:
        """After a rerun it rests for as long as that took. So a backlog that comes in slowly causes few reruns."""
        reruns = self._store.manifest.reruns
        is_resting = self._monotonic() < self._rests_until and not any(each.request for each in reruns)
        return not is_resting and self.step()

    def step(self) -> bool:
        """Return whether there is more that can be done now."""
        snapshot, progress = self._store.snapshot(), self._progress
        if not (reruns := snapshot.manifest.reruns):
            self._progress = self._waits_until = None
            return False
        if not progress or progress.rerun != reruns[0] or progress.state.until > snapshot.manifest.final_until:
            if snapshot.manifest.finalising_until:  # Its jobs are chosen from final results, which that minute joins.
                return self._wait_for_next_minute()
            self._began, self._waits_until = self._monotonic(), None
            progress = self._progress = _begun(snapshot, reruns[0])
        if progress.state.until < snapshot.manifest.final_until:
            progress = self._advance(snapshot, progress)
        self._progress = self._note(progress)
        if self._progress and _has_caught_up(self._progress, self._store.manifest):
            return self._wait_for_next_minute()
        if not self._progress and not progress.rerun.request:
            self._rests_until = 2 * self._monotonic() - self._began
        return bool(self._store.manifest.reruns)

    def _wait_for_next_minute(self) -> bool:
        """Return whether the wait is over. After too long, that minute is called off, and the cycles start over."""
        self._waits_until = self._waits_until or self._monotonic() + LONGEST_WAIT_S
        if is_overdue := self._monotonic() >= self._waits_until:
            with self._store.lock, self._store.change() as change:
                change.manifest.finalising_until = 0
        return is_overdue

    def _advance(self, snapshot: Snapshot, progress: _Progress) -> _Progress:
        rerun, jobs, began, found = progress.rerun, progress.jobs, progress.state.until, None
        if began < progress.warm_up_until:
            began = progress.warm_up_until
            state, found = upgrade.warm_up(replace(self._task(snapshot, progress, began), until=began))
            progress = replace(progress, state=state)
        until = snapshot.manifest.final_until
        if jobs is None:
            until = min(until, max(began + MINUTE, saved_states.next_minute(rerun.until)))
        task = self._task(snapshot, progress, until)
        may_use_dask = (
            rerun.request.may_use_dask
            if rerun.request
            else len(task.nodes or snapshot.manifest.latest) > spans.FEW_NODES
        )
        step = (may_use_dask and self._shards and self._shards.advance_past(task, rerun.changes)) or task.run()
        state = step.states[-1]
        with self._store.change() as change:
            if change.manifest.final_until < state.until:  # The clock has been set back meanwhile.
                raise OutdatedError("states")
            if found is not None:
                upgrade.cut_stalls(change, began, found, jobs)
            results.replace(change, began, state.until, jobs, step.final)
            without_rows = (saved for saved in change.manifest.states if began < saved < task.state.until)
            for each in [*(replace(task.state, until=saved) for saved in without_rows), *step.states]:
                if each.until in change.manifest.states:
                    _patch(change, each, jobs)
        is_past_its_span = jobs is None and state.until >= rerun.until
        return replace(progress, state=state, jobs=frozenset(state.jobs) if is_past_its_span else jobs)

    def _task(self, snapshot: Snapshot, progress: _Progress, until: int) -> Task:
        """The next step towards a time."""
        manifest, rerun, jobs, nodes = snapshot.manifest, progress.rerun, progress.jobs, None
        if jobs is not None and rerun.nodes is not None:
            _, latest = spans.next_step(snapshot, progress.state, until, len(rerun.nodes))
            seconds = range(progress.state.until - CACHED_CONTEXT_S, latest + LOOKAHEAD_S)
            nodes, until = selection.nodes_of(snapshot, jobs, rerun.nodes, seconds), latest
        state, end = spans.next_step(snapshot, progress.state, until, len(nodes or manifest.latest))
        keep_at = sorted({*(saved for saved in manifest.states if state.until <= saved < end), end})
        grace_s = rerun.request.startup_grace_s if rerun.request else self._startup_grace_s
        return Task(snapshot, state, grace_s, keep_at, end + LOOKAHEAD_S, jobs=jobs, nodes=nodes)

    def _note(self, progress: _Progress) -> _Progress | None:
        """Store how far it has come, and return None when it is done.

        It is not done while a minute is being made final, since that may rest on a state which it has corrected. This
        holds the lock, so that no such minute begins meanwhile.
        """
        rerun, reached = progress.rerun, progress.state.until
        with self._store.lock, self._store.change() as change:
            manifest = change.manifest
            if manifest.reruns[:1] != (rerun,):
                return None
            if _has_caught_up(progress, manifest) and not manifest.finalising_until:
                manifest.reruns, self._waits_until = manifest.reruns[1:], None
                return None
            since = max([rerun.since, *(saved for saved in manifest.states if saved <= reached)])
            rerun = msgspec.structs.replace(rerun, since=since, until=max(since, rerun.until))
            manifest.reruns = (rerun, *manifest.reruns[1:])
        return replace(progress, rerun=rerun)


def _has_caught_up(progress: _Progress, manifest: Manifest) -> bool:
    state = progress.state
    return state.until >= manifest.final_until or (state.until > progress.rerun.until and not state.jobs)


def _begun(snapshot: Snapshot, rerun: Rerun) -> _Progress:
    state, warm_up_until = saved_states.start_by(snapshot, rerun.since)
    if rerun.nodes is None:
        is_past_its_span = state.until >= max(rerun.until, warm_up_until)
        return _Progress(rerun, state, warm_up_until, frozenset(state.jobs) if is_past_its_span else None)
    until = min(rerun.until, snapshot.manifest.final_until) + LOOKAHEAD_S
    jobs = selection.jobs_reached(snapshot, state, rerun.nodes, range(max(rerun.since, state.until), until))
    return _Progress(rerun, state.only(jobs), warm_up_until, jobs)


def _patch(change: Change, new: State, jobs: frozenset[str] | None) -> None:
    """Put these jobs' states into the saved one. If that cannot be read, whoever needs it warms up instead."""
    if jobs is None:
        change.save_state(new.until, new.encode())
        return
    with suppress(OtherRulesError):
        if old := saved_states.load(change.snapshot(), new.until):
            change.save_state(new.until, State.joined([old.without(jobs), new]).encode())
