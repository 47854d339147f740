"""Analysis as rows come in. Rows from long ago are worked in beside it, so that they never hold up a page."""

from collections.abc import Callable
from dataclasses import dataclass

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.reader import REWIND_S
from stallscope_correlator.analysis.attribution.runner import finish, minutes_at_once, resume, settle_once
from stallscope_correlator.analysis.attribution.state import State
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER, VERSION, Manifest
from stallscope_correlator.store.writer import Change, Store

MOST_STEPS_A_CYCLE = 12


@dataclass
class _Repair:
    """A rerun from before some late rows. Its results replace the others all at once, when it has caught up."""

    analysis: Analysis
    state: State
    began: int
    aside: Change
    missed_from: int | None = None
    """Rows that came after it had passed their time. They are for the next."""


class LiveAnalysis:
    def __init__(self, store: Store, new_analysis: Callable[[], Analysis]) -> None:
        self._store = store
        self._new_analysis = new_analysis
        self._analysis = new_analysis()
        self._marks: list[State] = []
        """The state after each of the latest updates."""
        self._saved: dict[int, str] = {}
        self._repair: _Repair | None = None

    def update(self, until: int) -> None:
        snapshot = self._store.snapshot()
        if snapshot.manifest.states != self._saved or not self._marks:  # Such as after `reanalyse`.
            if self._repair:
                self._store.discard(self._repair.aside)
            self._marks, self._repair = [resume(snapshot, FOREVER)], None
        try:
            with self._store.change() as change:
                self._update(change, snapshot, until)
        except BaseException:
            self._marks, self._analysis = [], self._new_analysis()  # They are ahead of the store.
            raise
        self._saved = self._store.manifest.states

    def _update(self, change: Change, snapshot: Snapshot, until: int) -> None:
        manifest = change.manifest
        first_new = manifest.unanalysed_from or FOREVER
        if self._repair and first_new <= self._repair.state.until:
            self._repair.missed_from = min(first_new, self._repair.missed_from or FOREVER)
        if unspoilt := [mark for mark in self._marks if mark.until < first_new]:
            self._marks = unspoilt
        else:
            manifest.repairing_from = min(first_new, manifest.repairing_from or FOREVER)
        if manifest.repairing_from:
            self._go_on_repairing(change, snapshot, manifest.repairing_from, until)

        state = self._marks[-1].fork()
        self._analysis.rewind(state)
        change.withdraw_after(state.settled)
        finish(change, snapshot, self._analysis, state, until)
        self._marks = [mark for mark in self._marks if state.until - REWIND_S <= mark.until < state.until] + [state]
        manifest.unanalysed_from, manifest.analysed_until = None, until

    def _go_on_repairing(self, change: Change, snapshot: Snapshot, since: int, until: int) -> None:
        if not self._repair:
            state, aside = resume(snapshot, since), Change(snapshot.folder, Manifest(VERSION))
            self._repair = _Repair(self._new_analysis(), state, state.until, aside)
            change.manifest.repairing_from = state.until + 1  # Retention spares all that it will read.
        repair, manifest = self._repair, change.manifest
        for _ in range(min(MOST_STEPS_A_CYCLE, minutes_at_once(manifest))):
            settle_once(repair.aside, snapshot, repair.analysis, repair.state, until)
        if until - repair.state.until >= MINUTE:
            return
        change.withdraw_after(repair.began)
        for part in repair.aside.manifest.files:
            manifest.files.append(part)
        change.written |= repair.aside.written
        manifest.states |= repair.aside.manifest.states
        manifest.repairing_from = repair.missed_from
        self._analysis, self._marks, self._repair = repair.analysis, [repair.state], None
