"""Puts the pieces in the place of the old results, in one change by whoever owns the store."""

import msgspec

from stallscope_correlator.analysis.reanalysis import states
from stallscope_correlator.analysis.reanalysis.journal import undisturbed_until
from stallscope_correlator.analysis.reanalysis.plan import PlanProgress
from stallscope_correlator.store import inbox
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping import manifest_patch
from stallscope_correlator.store.housekeeping.manifest_patch import ManifestPatch
from stallscope_correlator.store.housekeeping.result_roll_ups import refold, withdraw
from stallscope_correlator.store.housekeeping.staged_store import StagedChange
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.schemas import FOLDS, RESULTS
from stallscope_correlator.store.staging import StagingArea
from stallscope_correlator.store.writer import Store

FOLDER = f"{inbox.FOLDER}/reanalysis"
OFFERED, REFUSED = f"{FOLDER}/offered", f"{FOLDER}/refused"


class Swap(msgspec.Struct, frozen=True):
    patch: ManifestPatch
    states: dict[int, bytes]
    basis: dict[int, str]
    last: int
    later_results_stand: bool

    def applies_to(self, manifest: Manifest) -> bool:
        is_new = all(manifest.states.get(saved) in (None, self.basis.get(saved)) for saved in self.states)
        return is_new and undisturbed_until(self.basis, manifest) >= self.last and self.patch.applies_to(manifest)


def prepare(snapshot: Snapshot, area: StagingArea, basis: dict[int, str], standing: PlanProgress) -> Swap:
    """Stage all that the owner would otherwise have to work out."""
    change, first, last = StagedChange(snapshot, area), standing.first, standing.last
    for table in sorted(RESULTS.keys() - FOLDS.values()) if standing.chain else ():
        withdraw(change, table, first, last)
        change.manifest.loose += [file for piece in standing.chain for file in piece.files if file.table == table]
        refold(change, table, first, last)
    ends = {piece.order.last: piece.end for piece in standing.chain}
    saved = {at: states.staged(area, ends[at]).encode() for at in ends if at == last or at in snapshot.manifest.states}
    # A period that is folded meanwhile would be summed from the old rows.
    unfolded = [coarse for fine, coarse in FOLDS.items() if snapshot.folded_until(fine) < last]
    changes = manifest_patch.between(snapshot.manifest, change.manifest, sums=FOLDS.values(), unchanged=unfolded)
    return Swap(changes, saved, basis, last, standing.later_results_stand)


def collect(store: Store) -> None:
    """Take what `stallscope reanalyse` offers, or else leave it under another name."""
    if not (offered := store.folder / OFFERED).exists():
        return
    try:
        swap = msgspec.msgpack.decode(offered.read_bytes(), type=Swap)
        if swap.applies_to(store.manifest):
            _publish(store, swap)
            offered.unlink()
    finally:
        if offered.exists():
            offered.replace(store.folder / REFUSED)


def _publish(store: Store, swap: Swap) -> None:
    with store.change() as change:
        swap.patch.apply(change, change.adopt)
        for until, state in swap.states.items():
            change.save_state(until, state)
        if not swap.later_results_stand:
            change.manifest.analyse_from(swap.last + 1)
