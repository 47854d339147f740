"""Works out final results again, a step at a time, for the jobs that late rows or `stallscope reanalyse` reach.

Each step replaces its own minutes, so every second is booked once at all times, and a restart repeats little.
"""

from contextlib import suppress
from dataclasses import dataclass

import msgspec

from stallscope_correlator.analysis.driver import results, saved_states, selection, spans
from stallscope_correlator.analysis.driver.shards import Shards, Task
from stallscope_correlator.analysis.state import OtherRulesError, State
from stallscope_correlator.analysis.step import CACHED_CONTEXT_S
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.reruns import LOOKAHEAD_S, Rerun
from stallscope_correlator.store.writer import Change, Store


@dataclass
class _Progress:
    rerun: Rerun
    state: State
    since: int
    """Where its warm-up ends."""
    jobs: frozenset[str] | None
    """None while it concerns every job."""


class Rerunner:
    def __init__(self, store: Store, startup_grace_s: int, shards: Shards | None = None) -> None:
        self._store = store
        self._startup_grace_s = startup_grace_s
        self._shards = shards
        self._progress: _Progress | None = None

    def step(self) -> bool:
        """Return whether there is more to do."""
        snapshot, progress, self._progress = self._store.snapshot(), self._progress, None
        if not snapshot.manifest.reruns:
            return False
        if not progress or progress.rerun != snapshot.manifest.reruns[0]:
            progress = _begun(snapshot, snapshot.manifest.reruns[0])
        if progress.state.until < snapshot.manifest.final_until:
            self._advance(snapshot, progress)
        self._note(progress)
        return bool(self._store.manifest.reruns)

    def _advance(self, snapshot: Snapshot, progress: _Progress) -> None:
        manifest, rerun, jobs, began = snapshot.manifest, progress.rerun, progress.jobs, progress.state.until
        nodes = None
        if jobs is not None and rerun.nodes is not None:
            _, latest = spans.next_step(snapshot, progress.state, manifest.final_until, len(rerun.nodes))
            nodes = selection.nodes_of(
                snapshot, jobs, rerun.nodes, range(began - CACHED_CONTEXT_S, latest + LOOKAHEAD_S)
            )
        is_open = jobs is None and began < rerun.until < manifest.final_until
        until = min(-(-rerun.until // 60) * 60, manifest.final_until) if is_open else manifest.final_until
        state, end = spans.next_step(snapshot, progress.state, until, len(nodes or manifest.latest))
        keep_at = sorted({*(saved for saved in manifest.states if state.until < saved < end), end})
        grace_s = self._startup_grace_s if rerun.startup_grace_s is None else rerun.startup_grace_s
        task = Task(snapshot, state, grace_s, keep_at, end + LOOKAHEAD_S, jobs=jobs, nodes=nodes)
        step = (self._shards and rerun.may_use_dask and nodes is None and self._shards.advance(task)) or task.run()
        with self._store.change() as change:
            if end > progress.since:
                results.replace(
                    change, max(began, progress.since), end, jobs, results.after(step.final, progress.since)
                )
            for each in step.states:
                if each.until in manifest.states and each.until >= progress.since:
                    _patch(change, each, jobs)
        progress.state = step.states[-1]
        if jobs is None and end >= rerun.until:
            progress.jobs = frozenset(progress.state.jobs)

    def _note(self, progress: _Progress) -> None:
        """Under the lock, so that no newer state is saved from one that this rerun has yet to correct."""
        rerun, reached = progress.rerun, progress.state.until
        with self._store.lock, self._store.change() as change:
            manifest = change.manifest
            if manifest.reruns[:1] != (rerun,):
                return
            if reached >= manifest.final_until or (reached > rerun.until and not progress.state.jobs):
                manifest.reruns = manifest.reruns[1:]
                return
            if passed := [saved for saved in manifest.states if progress.since <= saved <= reached]:
                since = max(rerun.since, max(passed) + LOOKAHEAD_S + 1)
                progress.rerun = msgspec.structs.replace(rerun, since=since, until=max(since, rerun.until))
                manifest.reruns = (progress.rerun, *manifest.reruns[1:])
            self._progress = progress


def _begun(snapshot: Snapshot, rerun: Rerun) -> _Progress:
    state, since = saved_states.start_by(snapshot, rerun.since - LOOKAHEAD_S - 1)
    if rerun.nodes is None:
        return _Progress(rerun, state, since, None)
    until = min(rerun.until, snapshot.manifest.final_until) + LOOKAHEAD_S
    jobs = selection.jobs_on(snapshot, rerun.nodes, range(max(rerun.since - LOOKAHEAD_S - 1, state.until), until))
    return _Progress(rerun, state.only(jobs), since, jobs)


def _patch(change: Change, new: State, jobs: frozenset[str] | None) -> None:
    """Put these jobs' states into the saved one. If that cannot be read, whoever needs it warms up instead."""
    if jobs is None:
        change.save_state(new.until, new.encode())
        return
    with suppress(OtherRulesError):
        if old := saved_states.load(change.snapshot(), new.until):
            change.save_state(new.until, State.joined([old.without(jobs), new]).encode())
