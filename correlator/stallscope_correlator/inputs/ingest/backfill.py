"""Decides when late rows are analysed. A rerun for every flush of a long backlog would starve the live analysis."""

from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.writer import Store

LATE_S = 60
CHEAP_NODE_SECONDS = 30_000
"""A rerun of no more than this is not worth putting off."""
QUIET_FLUSHES, MOST_FLUSHES = 6, 360


class Backfill:
    def __init__(self) -> None:
        self._quiet = self._waited = 0

    def after_flush(self, store: Store, *, more_came: bool) -> None:
        """Hand the late rows to analysis once they have stopped coming, or have been coming for too long."""
        if (late_from := store.manifest.late_from) is None:
            return
        self._quiet, self._waited = 0 if more_came else self._quiet + 1, self._waited + 1
        if self._quiet >= QUIET_FLUSHES or self._waited >= MOST_FLUSHES:
            with store.change() as change:
                change.manifest.analyse_from(late_from)
                change.manifest.late_from = None
            self._quiet = self._waited = 0


def can_wait_before(manifest: Manifest) -> int:
    """Batches that begin before this time are late, and it is costly to go back to them."""
    return (manifest.analysed_until or 0) - max(LATE_S, CHEAP_NODE_SECONDS // max(len(manifest.latest), 1))
