"""Finds the saved state from which analysis can go on, and thins old ones out."""

import logging
from typing import NamedTuple

from stallscope_collector.clock import DAY, HOUR, MINUTE
from stallscope_correlator.analysis.state import OtherRulesError, State
from stallscope_correlator.analysis.step import CACHED_CONTEXT_S
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.writer import Change

WARM_UP_S = 15 * MINUTE
"""Where no state can be used, so much is analysed first to learn what is normal, and to find the open stalls."""
SPACING_S = ((HOUR, MINUTE), (2 * DAY, HOUR), (float("inf"), DAY))
"""Up to this age, one state is kept for each such period."""

log = logging.getLogger(__name__)


class Start(NamedTuple):
    state: State
    since: int
    """Results are replaced from here. It is later than the state's time where that needs a warm-up."""


def load(snapshot: Snapshot, until: int) -> State | None:
    """None if it is damaged or missing. Raises `OtherRulesError`."""
    path = snapshot.manifest.states[until]
    try:
        return State.decode(snapshot.read(path))
    except (FileNotFoundError, ValueError):
        log.warning("%s is damaged or missing; analysing again from before it", snapshot.folder / path)
        return None


def start_by(snapshot: Snapshot, latest: int) -> Start:
    """The last usable state up to a time, but none from before the raw rows are whole."""
    manifest = snapshot.manifest
    earliest = earliest_start(manifest)
    for until in sorted((each for each in manifest.states if earliest <= each <= max(latest, earliest)), reverse=True):
        try:
            if state := load(snapshot, until):
                return Start(state, until)
        except OtherRulesError:
            # Rules before version 5 had not yet booked the last seconds before a state.
            return _warming_up(manifest, until - MINUTE)
    return _warming_up(manifest, earliest) if earliest else Start(State(first_minute(manifest)), 0)


def earliest_start(manifest: Manifest) -> int:
    """0, unless retention has removed raw rows."""
    if not manifest.raw_from:
        return 0
    whole = (until for until in sorted(manifest.states) if until - MINUTE - CACHED_CONTEXT_S >= manifest.raw_from)
    return next(whole, manifest.final_until)


def first_minute(manifest: Manifest) -> int:
    first = min((each.first for each in manifest.files.spans("gpu_holder", "gpu")), default=manifest.newest)
    return (first - 1) // MINUTE * MINUTE


def next_minute(second: int) -> int:
    """The first whole minute from a time on."""
    return -(-second // MINUTE) * MINUTE


def save(change: Change, states: list[State]) -> None:
    manifest = change.manifest
    for state in states:
        change.save_state(state.until, state.encode())
    kept: dict[tuple[float, int], int] = {}
    newest = manifest.final_until
    for until in sorted(manifest.states):
        spacing = next(spacing for age, spacing in SPACING_S if newest - until <= age)
        kept.setdefault((spacing, until // spacing), until)
    manifest.states = {until: manifest.states[until] for until in kept.values()}


def _warming_up(manifest: Manifest, since: int) -> Start:
    return Start(State(min(max(since - WARM_UP_S, manifest.raw_from // MINUTE * MINUTE), since)), since)
