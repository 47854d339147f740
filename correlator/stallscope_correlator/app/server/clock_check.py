"""Checks before each cycle that nothing saved is ahead of the clock. Work would otherwise wait for that time."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from stallscope_collector.clock import STEP_S
from stallscope_collector.errors import is_worth_logging
from stallscope_correlator.analysis import risks
from stallscope_correlator.store import clock_rewind
from stallscope_correlator.store.writer import Store

log = logging.getLogger(__name__)


class ClockCheck:
    def __init__(self, store: Store, now: Callable[[], float]) -> None:
        self._store = store
        self._now = now
        self._times = 0

    def run(self) -> None:
        """It raises nothing, and is tried again before the next cycle."""
        now, reached = int(self._now()), clock_rewind.furthest(self._store.manifest)
        if reached <= now + STEP_S:
            self._times = 0
            return
        self._times += 1
        try:
            outcome = self._rewind(now)
        except Exception as error:
            outcome = f"Going back failed: {error}"
        if is_worth_logging(self._times):
            shown = (datetime.fromtimestamp(each, UTC) for each in (reached, now))
            log.warning("the data reaches %s, but the clock says %s. %s", *shown, outcome)

    def _rewind(self, now: int) -> str:
        if not clock_rewind.can_rewind(self._store.snapshot(), now):
            return "That is before results that cannot be computed again, so analysis waits. Set the clock right"
        risks.rewind(self._store, now)  # First, because the store's cursors are what shows that it is needed.
        with self._store.change() as change:
            clock_rewind.rewind(change, now)
        return "Analysis and alerts go on from the clock's time"
