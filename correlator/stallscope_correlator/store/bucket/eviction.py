"""Chooses the old files whose local copies are deleted. From then on they are read from the bucket."""

from msgspec.structs import replace

from stallscope_correlator.store.data_files import DataFile, index_of
from stallscope_correlator.store.indexing import is_final
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.schemas import ROLL_UPS

EVICTABLE = {*SUMMARISED, *ROLL_UPS, "ledger", "ledger_hours", "timeline"}
"""The other tables stay, so that no page needs the bucket."""


def evict(manifest: Manifest, before: float, published: Manifest | None = None) -> None:
    """With `published`, the bucket's manifest, files that are not uploaded yet stay."""
    unpublished = manifest.paths(unless_in=published) if published else set()

    def is_due(file: DataFile) -> bool:
        is_old = file.last < before and file.table in EVICTABLE and is_final(file)
        return is_old and not file.evicted and file.path not in unpublished

    for index in [each for each in manifest.indexes if each.first < before and not each.evicted]:
        if index.table in EVICTABLE and any(map(is_due, files := manifest.listed_in(index))):
            staying = [file for file in files if not is_due(file)]
            manifest.indexes.remove(index)
            manifest.indexes += [index_of(staying)] if staying else []
            manifest.loose += filter(is_due, files)
    manifest.loose = [replace(file, evicted=True) if is_due(file) else file for file in manifest.loose]
