"""Rebuilds a damaged index under the same name. The manifest does not change, so no lock is needed."""

import logging
from contextlib import suppress
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.data_files import DataFile, Index, decode_index, encode_index, index_of
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.listing import Listing
from stallscope_correlator.store.schemas import TIME, span
from stallscope_correlator.store.writer import described

log = logging.getLogger(__name__)


def repair(snapshot: Snapshot, index: Index) -> None:
    path = snapshot.folder / index.path
    with suppress(FileNotFoundError, ValueError):
        decode_index(path.read_bytes())
        return
    if not (files := _from_cache_or_bucket(snapshot, index) or _from_files_on_disk(snapshot, index)):
        raise UserError(
            f"{path} is damaged or missing, and the files beside it are not those that it listed. Copy it from a backup"
        )
    disk.write_atomically(path, encode_index(files))
    log.warning("%s was damaged or missing, and is written anew", path)


def _from_cache_or_bucket(snapshot: Snapshot, index: Index) -> tuple[DataFile, ...]:
    """This process may have cached it before the damage, or the bucket may have a copy."""
    with suppress(UserError):
        return snapshot.manifest.listed_in(index)
    if origin := snapshot.manifest.origin:
        with suppress(FileNotFoundError, ValueError):
            return decode_index(origin.read(index.path))
    return ()


def _from_files_on_disk(snapshot: Snapshot, index: Index) -> tuple[DataFile, ...]:
    """The otherwise unlisted files in its span, if their totals match the manifest. Their checksums are lost."""
    manifest = snapshot.manifest
    others = Listing(manifest.loose, [each for each in manifest.indexes if each != index], manifest.listed_in)
    taken = {snapshot.folder / file.path for file in others.of(index.table, index.first, index.last)}
    unlisted = {*(snapshot.folder / index.path).parent.glob("*.parquet")} - taken
    on_disk = [found for found in sorted(unlisted) if index.first <= int(found.name.rpartition("-")[0]) <= index.last]
    if sum(found.stat().st_size for found in on_disk) != index.bytes:
        return ()
    files = tuple(_described(snapshot.folder, found, index) for found in on_disk)
    return files if replace(index_of(files), path=index.path, unwritten=()) == index else ()


def _described(folder: Path, found: Path, index: Index) -> DataFile:
    spanning = pl.selectors.by_name(*{name for end in span(index.table) for name in end.meta.root_names()})
    times = pl.scan_parquet(found, glob=False).select(spanning | pl.selectors.by_dtype(TIME)).collect()
    file = described(index.table, times, MOST_MERGES, index.stage)
    return replace(file, path=str(found.relative_to(folder)), bytes=found.stat().st_size)
