"""The states of analysis at which pieces meet. Each is staged once, and known by a hash of its content."""

import hashlib
import math
from functools import cache
from typing import NamedTuple

import msgspec

from stallscope_correlator.analysis.attribution.state import OLDEST_RULES, State
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.staging import StagingArea

TOLERANCE = 1e-9
"""The order in which DuckDB adds numbers up changes their last bits, also between two live runs."""


class ChunkRequest(NamedTuple):
    """A stretch of time to analyse, and the state to begin with."""

    first: int
    last: int
    start: str


def stage(area: StagingArea, state: State) -> str:
    content = state.encode()
    area.put(name := f"{hashlib.sha256(content).hexdigest()[:32]}.state", content)
    return name


def staged(area: StagingArea, name: str) -> State:
    if state := State.decode(area.get(name) or b""):
        return state
    raise FileNotFoundError(f"the staged state {name} is missing, damaged or from other rules")


class States:
    def __init__(self, area: StagingArea) -> None:
        self._area = area
        self._saved: dict[str, str | None] = {}
        self.agree = cache(self._agree)
        self.blank = cache(lambda until: stage(area, State(until)))

    def saved(self, snapshot: Snapshot, until: int) -> str | None:
        """What the correlator saved at that time, if these rules can carry on from it."""
        if (path := snapshot.manifest.states.get(until)) is None:
            return None
        if path not in self._saved:
            try:
                state = State.decode(snapshot.read(path), OLDEST_RULES)
            except FileNotFoundError:
                state = None
            self._saved[path] = stage(self._area, state) if state else None
        return self._saved[path]

    def alike(self, one: ChunkRequest, other: ChunkRequest) -> bool:
        return (one.first, one.last) == (other.first, other.last) and self.agree(one.start, other.start)

    def _agree(self, one: str, other: str) -> bool:
        return one == other or _close(*(msgspec.to_builtins(staged(self._area, name)) for name in (one, other)))


def _close(one: object, other: object) -> bool:
    match one, other:
        case dict() as ours, dict() as theirs:
            return ours.keys() == theirs.keys() and all(_close(ours[key], theirs[key]) for key in ours)
        case [*ours], [*theirs]:
            return len(ours) == len(theirs) and all(map(_close, ours, theirs))
        case float() as ours, float() as theirs:
            both_unmeasured = math.isnan(ours) and math.isnan(theirs)
            return both_unmeasured or math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        case _:
            return one == other
