"""Keeps results in step with stored rows. Live, replayed and late rows all take these steps."""

import logging
from contextlib import suppress

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.attribution.analysis import Analysis, Results
from stallscope_correlator.analysis.attribution.reader import LOOKBACK_S
from stallscope_correlator.analysis.attribution.state import OLDEST_RULES, State
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.writer import Change, Store

LONGEST_STEP_S = 5 * MINUTE
NODE_MINUTES_A_STEP = 1024
"""Bounds the memory that a step takes."""
LONGEST_WAIT_S = 10
GIVEN_UP_AFTER_S = 60
# Saved states thin out with age: up to this age, one is kept for each such period.
STATE_SPACING_S = ((3600, MINUTE), (2 * 86_400, 3600), (float("inf"), 86_400))

log = logging.getLogger(__name__)


def watermark(manifest: Manifest, now: float) -> int:
    """The time up to which every node has reported, except that a silent one is not waited for long."""
    awaited = [last for last in manifest.latest.values() if last > now - GIVEN_UP_AFTER_S]
    complete = max(min(awaited, default=int(now)), int(now) - LONGEST_WAIT_S)
    return min(complete, manifest.newest, int(now))


def minutes_at_once(manifest: Manifest) -> int:
    return max(1, NODE_MINUTES_A_STEP // len(manifest.latest))


def update_results(store: Store, analysis: Analysis, until: int) -> None:
    """Rerun from the last state before any new row, and replace everything after it in one change."""
    snapshot = store.snapshot()
    with store.change() as change:
        manifest = change.manifest
        state = resume(snapshot, manifest.unread_from or FOREVER)
        change.withdraw_after(state.until)
        finish(change, snapshot, analysis, state, until)
        manifest.unanalysed_from = manifest.late_from = manifest.repairing_from = None


def resume(snapshot: Snapshot, first_new: int) -> State:
    """The last state before a new row, but none from before the raw rows are whole."""
    manifest = snapshot.manifest
    whole = [until for until in sorted(manifest.states) if until - LOOKBACK_S >= manifest.raw_from]
    earliest = (whole[0] if whole else max(manifest.states, default=0)) if manifest.raw_from else 0
    for until, path in sorted(manifest.states.items(), reverse=True):
        if earliest <= until < max(first_new, earliest + 1):
            with suppress(FileNotFoundError):
                if state := State.decode(snapshot.read(path), OLDEST_RULES):
                    return state
            log.warning(
                "%s is damaged, missing or from other rules; analysing again from before it", snapshot.folder / path
            )
    return State(until=earliest)


def settle_once(change: Change, snapshot: Snapshot, analysis: Analysis, state: State, until: int) -> bool:
    """Take one step of whole minutes towards `until`, and save the state. Return False if there was none to take."""
    if state.settled >= (whole_minutes := until // MINUTE * MINUTE):
        return False
    if not state.unsettled_s:
        next_second = analysis.next_second(snapshot, state.until - LOOKBACK_S)
        nothing_before = whole_minutes if next_second is None else next_second // MINUTE * MINUTE
        state.until = min(max(state.until, nothing_before), whole_minutes)
    step_s = min(LONGEST_STEP_S, minutes_at_once(snapshot.manifest) * MINUTE)
    if (step_end := min(state.settled + step_s, whole_minutes)) > state.settled:
        _publish(change, analysis.advance(state, snapshot, step_end, provisional=False), settled=step_end)
    change.save_state(state.until, state.encode())
    change.manifest.states = _thinned(change.manifest.states, state.until)
    return True


def finish(change: Change, snapshot: Snapshot, analysis: Analysis, state: State, until: int) -> None:
    """Settle every whole minute, and add the results since then as they stand for now."""
    while settle_once(change, snapshot, analysis, state, until):
        pass
    results = analysis.advance(state, snapshot, max(until, state.until), provisional=True)
    _publish(change, results, settled=state.settled + 1)


def _publish(change: Change, results: Results, settled: int) -> None:
    for table, rows in results.items():
        change.append(table, rows.with_columns(settled=settled))


def _thinned(states: dict[int, str], newest: int) -> dict[int, str]:
    kept: dict[tuple[int, int], int] = {}
    for until in sorted(states):
        spacing = next(spacing for age, spacing in STATE_SPACING_S if newest - until <= age)
        kept.setdefault((spacing, until // spacing), until)
    return {until: states[until] for until in kept.values()}
