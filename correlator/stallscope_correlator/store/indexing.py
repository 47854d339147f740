"""Moves parts that will not change into indexes, so that the manifest stays small however long history grows."""

from collections import defaultdict
from operator import attrgetter

from stallscope_correlator.store.compaction import is_full
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.parts import Part, index_of
from stallscope_correlator.store.schemas import SIGHTINGS
from stallscope_correlator.store.summaries import SUMMARISED
from stallscope_correlator.store.writer import Store

FEWEST_AT_ONCE = 16
PARTS_PER_INDEX = 1000

_kind = attrgetter("table", "stage", "evicted")


def is_settled(part: Part) -> bool:
    """Whether only late rows or retention can touch it."""
    awaits_roll_up = part.table in SUMMARISED and part.stage == "new"
    return is_full(part) and not awaits_roll_up and part.last != FOREVER and part.table not in SIGHTINGS


def index(store: Store) -> None:
    alike = defaultdict(list)
    for part in filter(is_settled, store.manifest.loose):
        alike[_kind(part)].append(part)
    with store.change() as change:
        for parts in alike.values():
            if len(parts) >= FEWEST_AT_ONCE:
                _add(change.manifest, parts)


def _add(manifest: Manifest, parts: list[Part]) -> None:
    """The newest index of their kind is filled up first."""
    moved = {part.path for part in parts}
    manifest.loose = [part for part in manifest.loose if part.path not in moved]
    peers = (each for each in manifest.indexes if _kind(each) == _kind(parts[0]))
    if (newest := max(peers, key=attrgetter("last"), default=None)) and newest.files < PARTS_PER_INDEX:
        manifest.indexes.remove(newest)
        parts = [*manifest.listed_in(newest), *parts]
    parts.sort(key=attrgetter("first"))
    manifest.indexes += [index_of(parts[at : at + PARTS_PER_INDEX]) for at in range(0, len(parts), PARTS_PER_INDEX)]
