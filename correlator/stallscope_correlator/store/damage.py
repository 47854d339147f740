"""Checks Parquet files against their checksums, quarantines damaged ones and removes them from the manifest."""

import errno
import logging
import zlib
from contextlib import suppress
from pathlib import Path

import polars as pl

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.result_roll_ups import restore_roll_ups
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import RESULTS
from stallscope_correlator.store.writer import Store

FOLDER = "damaged"

log = logging.getLogger(__name__)


def check_is_local(folder: Path) -> None:
    if manifest.read(folder).remote:
        raise UserError("this works on a data directory, and not on a bucket")


def is_intact(folder: Path, file: DataFile) -> bool:
    """Errors that say nothing of the file, such as a lack of permission, are raised."""
    try:
        return _matches(file, (folder / file.path).read_bytes())
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EIO, errno.EBADMSG):
            return False
        raise


def quarantine_path(folder: Path, file: DataFile) -> Path:
    return folder / FOLDER / f"{file.table}-{Path(file.path).name}"


def quarantine(folder: Path, file: DataFile) -> None:
    """It takes no lock. The directory's writer then finds the file absent, and calls `drop_from_manifest`."""
    disk.make_folder(folder / FOLDER)
    with suppress(FileNotFoundError):
        (folder / file.path).rename(quarantine_path(folder, file))


def check_before_rewriting(snapshot: Snapshot, files: list[DataFile]) -> None:
    """Rewritten rows get a new checksum, which would hide damage. A damaged file is quarantined, and raises."""
    for file in filter(snapshot.manifest.is_local, files):
        if not is_intact(snapshot.folder, file):
            quarantine(snapshot.folder, file)
            raise UserError(f"{snapshot.folder / file.path} is damaged or missing")


def local_files(snapshot: Snapshot) -> list[DataFile]:
    return [file for file in snapshot.manifest.files if snapshot.manifest.is_local(file)]


def absent_files(snapshot: Snapshot) -> list[DataFile]:
    return [file for file in local_files(snapshot) if not (snapshot.folder / file.path).exists()]


def drop_from_manifest(store: Store, absent: list[DataFile], now: int) -> None:
    """Files that the bucket has are fetched instead. Lost results are recomputed where raw rows still exist."""
    lost = [file for file in absent if not _fetched_again(store, file)]
    reports = [_described(store.folder, file, now) for file in lost]
    with store.change() as change:
        draft = change.manifest
        for file in lost:
            draft.files.remove(file)
            if file.table in RESULTS and file.last > draft.raw_from:
                draft.analyse_from(file.first)
        restore_roll_ups(change, lost)
        if reports:
            records.put(change, DamagedFile, reports)
    for each in reports:
        log.error("%s is %s; going on without its %d rows", store.folder / each.path, each.reason, each.rows)


def _matches(file: DataFile, content: bytes) -> bool:
    if file.checksum is not None:
        return zlib.crc32(content) == file.checksum
    try:  # A file of format 1 or 2 has no checksum, so read every value.
        every_value = pl.scan_parquet(content).select(pl.len(), pl.all().hash().max().name.prefix("hashed_"))
        return bool(every_value.collect(engine="streaming").item(0, 0) == file.rows)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return False


def _fetched_again(store: Store, file: DataFile) -> bool:
    with suppress(FileNotFoundError):
        if (origin := store.manifest.origin) and _matches(file, content := origin.read(file.path)):
            disk.make_folder((store.folder / file.path).parent)
            disk.write_atomically(store.folder / file.path, content)
            log.warning("%s was damaged or missing, and is back from the bucket", store.folder / file.path)
            return True
    return False


def _described(folder: Path, file: DataFile, now: int) -> DamagedFile:
    first, last = file.times or (file.first, file.last)
    return DamagedFile(
        path=file.path,
        table_name=file.table,
        rows=file.rows,
        reason="damaged" if quarantine_path(folder, file).exists() else "missing",
        first_time=first,
        last_time=None if last == FOREVER else last,
        start_time=now,
        end_time=now,
    )
