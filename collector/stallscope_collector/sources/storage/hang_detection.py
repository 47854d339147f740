"""Detects a hung file server: requests are outstanding, and none has completed for some seconds."""

from collections.abc import Hashable, Iterable, Mapping

HUNG_AFTER_MS = 3000


class HangDetector:
    """Times how long each target has had requests outstanding and none completed.

    Counters move only when a request completes, so by them alone a hung server looks idle.
    """

    def __init__(self) -> None:
        self._earlier: dict[Hashable, int] = {}
        self._latest: dict[Hashable, int] = {}
        self._now_ms = 0

    def begin_round(self, now_ms: int) -> None:
        self._earlier, self._latest, self._now_ms = self._latest, {}, now_ms

    def too_long(self, key: Hashable, *, waiting: bool) -> bool:
        if waiting:
            self._latest[key] = self._earlier.get(key, self._now_ms)
        return waiting and self._now_ms - self._latest[key] >= HUNG_AFTER_MS


def combined(parts: Iterable[Mapping[str, int | None]], *columns: str) -> dict[str, int | None]:
    """One row's values from those of its parts. What no part knows stays unknown."""
    parts = list(parts)
    row: dict[str, int | None] = {}
    for column in columns:
        known = [value for part in parts if (value := part.get(column)) is not None]
        row[column] = (max(known) if column in ("interval_ms", "hung") else sum(known)) if known else None
    return row


def any_hung(parts: Iterable[int | None]) -> int | None:
    """1 if any part is hung, 0 if all are known not to be, and otherwise None."""
    states = set(parts)
    return 1 if 1 in states else 0 if states == {0} else None
