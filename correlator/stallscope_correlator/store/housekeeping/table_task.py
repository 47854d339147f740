"""The task that rolls up and compacts one table, together with the tables that are made from it."""

import re

from msgspec.structs import replace

from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping import manifest_patch
from stallscope_correlator.store.housekeeping.manifest_patch import ManifestPatch
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.housekeeping.staged_store import StagedStore
from stallscope_correlator.store.schemas import LAST_SEEN, ROLL_UPS
from stallscope_correlator.store.staging import StagingArea

SUMS = {*ROLL_UPS, *LAST_SEEN}


def split_by_table(snapshot: Snapshot) -> dict[str, Snapshot]:
    """What each task sees, by its table. No two have a file in common."""
    whole = snapshot.manifest

    def of_table(table: str) -> Snapshot:
        loose = [file for file in whole.loose if _source(file.table) == table]
        indexes = [index for index in whole.indexes if _source(index.table) == table]
        return Snapshot(snapshot.folder, replace(whole, loose=loose, indexes=indexes, stored_batches={}))

    largest_first = sorted(whole.loose, key=lambda file: file.rows, reverse=True)
    return {table: of_table(table) for table in dict.fromkeys(_source(file.table) for file in largest_first)}


def roll_up_and_compact(snapshot: Snapshot, area: StagingArea) -> ManifestPatch:
    draft = StagedStore(snapshot, area)
    while roll_up(draft):
        pass
    compact(draft)
    return manifest_patch.between(snapshot.manifest, draft.manifest, SUMS)


def _source(table: str) -> str:
    return re.sub(r"_(minutes|hours|seen)$", "", table) if table in SUMS else table
