"""Works out a large fleet's next final minute on another thread, so that no cycle waits for it."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.state import State
from stallscope_correlator.analysis.step import Results, Step
from stallscope_correlator.store.manifest import FOREVER, Manifest


class Worked(NamedTuple):
    final_state: State
    final: Results
    newest_state: State
    provisional: Results


class NextMinute:
    """It writes nothing. The cycle that finds it done stores it. Rows that came too late for it then get a rerun."""

    def __init__(self, thread: Executor, advance: Callable[[list[int]], Step], manifest: Manifest, until: int) -> None:
        """`advance` takes one step from the last final state, and keeps a state at each of the given times."""
        self._final_until, self._until = manifest.final_until + MINUTE, until // BLOCK_S * BLOCK_S
        self._changed_from = FOREVER
        manifest.finalising_until = self._final_until
        self._step = thread.submit(advance, [self._final_until, self._until])

    def note_changes(self, manifest: Manifest) -> None:
        self._changed_from = min(self._changed_from, manifest.unanalysed_from or FOREVER)

    @property
    def is_done(self) -> bool:
        return self._step.done()

    @property
    def has_missed_rows(self) -> bool:
        return self._changed_from <= self._until

    def is_outdated(self, manifest: Manifest) -> bool:
        """Whether the state that it began from has been withdrawn, or a rerun has called it off."""
        return (manifest.final_until + MINUTE, manifest.finalising_until) != (self._final_until, self._final_until)

    def result(self) -> Worked:
        step, is_final = self._step.result(), col("settled") <= self._final_until
        final, later = (
            {table: rows.filter(part) for table, rows in step.final.items()} for part in (is_final, ~is_final)
        )
        return Worked(step.states[0], _with_rows(final), step.states[1], _with_rows(later))


def _with_rows(results: Results) -> Results:
    return {table: rows for table, rows in results.items() if len(rows)}
