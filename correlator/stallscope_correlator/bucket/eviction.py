"""Gives up the local copies of old files. From then on they are read from the bucket."""

from msgspec.structs import replace

from stallscope_correlator.store.indexing import is_settled
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.parts import Part, index_of
from stallscope_correlator.store.schemas import ROLL_UPS
from stallscope_correlator.store.summaries import SUMMARISED

BULKY = {*SUMMARISED, *ROLL_UPS, "ledger", "ledger_hours", "timeline"}
"""The other tables stay, so that no page needs the bucket."""


def evict(manifest: Manifest, before: float, published: Manifest | None = None) -> None:
    """Given what the bucket has, evict nothing that it lacks."""
    unpublished = manifest.paths(unless_in=published) if published else set()

    def is_due(part: Part) -> bool:
        is_old = part.last < before and part.table in BULKY and is_settled(part)
        return is_old and not part.evicted and part.path not in unpublished

    for index in [each for each in manifest.indexes if each.first < before and not each.evicted]:
        if index.table in BULKY and any(map(is_due, parts := manifest.listed_in(index))):
            staying = [part for part in parts if not is_due(part)]
            manifest.indexes.remove(index)
            manifest.indexes += [index_of(staying)] if staying else []
            manifest.loose += filter(is_due, parts)
    manifest.loose = [replace(part, evicted=True) if is_due(part) else part for part in manifest.loose]
