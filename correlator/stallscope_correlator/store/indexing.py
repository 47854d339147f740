"""Moves files that will not change into indexes, so that the manifest stays small however long history grows."""

from collections import defaultdict
from operator import attrgetter

from stallscope_correlator.store.compaction import is_full, is_provisional
from stallscope_correlator.store.data_files import DataFile, index_of
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.schemas import LAST_SEEN
from stallscope_correlator.store.writer import Store

FEWEST_AT_ONCE = 16
FILES_PER_INDEX = 1000

_kind = attrgetter("table", "stage", "evicted")


def is_final(file: DataFile) -> bool:
    """Whether only late rows or retention can still change it."""
    awaits_roll_up = file.table in SUMMARISED and file.stage == "new"
    return is_full(file) and not awaits_roll_up and file.last != FOREVER and file.table not in LAST_SEEN


def index(store: Store) -> None:
    manifest, alike = store.manifest, defaultdict(list)
    for file in filter(is_final, manifest.loose):
        if not is_provisional(file, manifest.final_until):
            alike[_kind(file)].append(file)
    with store.change() as change:
        for files in alike.values():
            if len(files) >= FEWEST_AT_ONCE:
                _add(change.manifest, files)


def _add(manifest: Manifest, files: list[DataFile]) -> None:
    """The newest index of their kind is filled up first."""
    moved = {file.path for file in files}
    manifest.loose = [file for file in manifest.loose if file.path not in moved]
    peers = (each for each in manifest.indexes if _kind(each) == _kind(files[0]))
    if (newest := max(peers, key=attrgetter("last"), default=None)) and newest.files < FILES_PER_INDEX:
        manifest.indexes.remove(newest)
        files = [*manifest.listed_in(newest), *files]
    files.sort(key=attrgetter("first"))
    manifest.indexes += [index_of(files[at : at + FILES_PER_INDEX]) for at in range(0, len(files), FILES_PER_INDEX)]
