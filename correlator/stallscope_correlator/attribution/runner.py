"""Keeps results in step with stored rows. Live, replayed and late rows all take this one path."""

import logging
from contextlib import suppress

import polars as pl

from stallscope_correlator.attribution.analysis import LOOKBACK_S, Analysis, State
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.writer import Change, Store

MINUTE = 60
LONGEST_STEP_S = 5 * MINUTE
LONGEST_WAIT_S = 10
GIVEN_UP_AFTER_S = 60
# Saved states thin out with age: up to this age, one is kept for each such period.
STATE_SPACING_S = ((3600, MINUTE), (2 * 86_400, 3600), (float("inf"), 86_400))

log = logging.getLogger(__name__)


def watermark(manifest: Manifest, now: float) -> int:
    """The time up to which every node has reported, except that a silent one is not waited for long."""
    awaited = [last for last in manifest.latest.values() if last > now - GIVEN_UP_AFTER_S]
    complete = max(min(awaited, default=int(now)), int(now) - LONGEST_WAIT_S)
    return min(complete, max(manifest.latest.values()), int(now))


def update_results(store: Store, analysis: Analysis, until: int) -> None:
    """Rerun from the last state before any new row, and replace everything after it in one change."""
    snapshot = store.snapshot()
    with store.change() as change:
        state = _resume(store)
        change.withdraw_after(state.until)
        whole_minutes = until // MINUTE * MINUTE
        while state.until < whole_minutes:
            next_second = analysis.next_second(snapshot, state.until - LOOKBACK_S)
            nothing_before = whole_minutes if next_second is None else next_second // MINUTE * MINUTE
            state.until = min(max(state.until, nothing_before), whole_minutes)
            if (step_end := min(state.until + LONGEST_STEP_S, whole_minutes)) > state.until:
                _publish(change, analysis.advance(state, snapshot, step_end, provisional=False), settled=step_end)
            change.save_state(state.until, state.encode())
        saved = state.until
        _publish(change, analysis.advance(state, snapshot, max(until, saved), provisional=True), settled=saved + 1)
        change.manifest.unanalysed_from = None
        change.manifest.states = _thinned(change.manifest.states, saved)


def _resume(store: Store) -> State:
    """The last state before any new row, but none from before the raw rows are whole."""
    manifest = store.manifest
    whole = [until for until in sorted(manifest.states) if until - LOOKBACK_S >= manifest.raw_from]
    earliest = (whole[0] if whole else max(manifest.states, default=0)) if manifest.raw_from else 0
    first_new = max(manifest.unanalysed_from or FOREVER, earliest + 1)
    for until, path in sorted(manifest.states.items(), reverse=True):
        if earliest <= until < first_new:
            with suppress(FileNotFoundError):
                if state := State.decode((store.folder / path).read_bytes()):
                    return state
            log.warning(
                "%s is damaged, missing or from other rules; analysing again from before it", store.folder / path
            )
    return State(until=earliest)


def _publish(change: Change, results: dict[str, pl.DataFrame], settled: int) -> None:
    for table, rows in results.items():
        change.append(table, rows.with_columns(settled=settled))


def _thinned(states: dict[int, str], newest: int) -> dict[int, str]:
    kept: dict[tuple[int, int], int] = {}
    for until in sorted(states):
        spacing = next(spacing for age, spacing in STATE_SPACING_S if newest - until <= age)
        kept.setdefault((spacing, until // spacing), until)
    return {until: states[until] for until in kept.values()}
