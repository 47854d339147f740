"""Tells whether a Parquet file is intact, and sets aside one that is not, so that it breaks nothing else."""

import errno
import logging
import zlib
from contextlib import suppress
from pathlib import Path

import polars as pl

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.records.damage import DamagedFile
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER, Part
from stallscope_correlator.store.schemas import RESULTS
from stallscope_correlator.store.writer import Store

FOLDER = "damaged"

log = logging.getLogger(__name__)


def check_is_local(folder: Path) -> None:
    if manifest.read(folder).remote:
        raise UserError("this works on a data directory, and not on a bucket")


def is_intact(folder: Path, part: Part) -> bool:
    """Errors that say nothing of the file, such as a lack of permission, are raised."""
    try:
        return _matches(part, (folder / part.path).read_bytes())
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EIO, errno.EBADMSG):
            return False
        raise


def place_aside(folder: Path, part: Part) -> Path:
    return folder / FOLDER / f"{part.table}-{Path(part.path).name}"


def move_aside(folder: Path, part: Part) -> None:
    """It takes no lock. The directory's writer then finds the file absent, and calls `give_up`."""
    disk.make_folder(folder / FOLDER)
    with suppress(FileNotFoundError):
        (folder / part.path).rename(place_aside(folder, part))


def local_parts(snapshot: Snapshot) -> list[Part]:
    return [part for part in snapshot.manifest.parts if snapshot.manifest.is_local(part)]


def absent_parts(snapshot: Snapshot) -> list[Part]:
    return [part for part in local_parts(snapshot) if not (snapshot.folder / part.path).exists()]


def give_up(store: Store, absent: list[Part], now: int) -> None:
    """Go on without these files, unless the bucket has them. Results are worked out again while raw rows allow."""
    lost = [part for part in absent if not _fetched_again(store, part)]
    noted = [_described(store.folder, part, now) for part in lost]
    with store.change() as change:
        draft = change.manifest
        for part in lost:
            draft.parts.remove(part)
            if part.table in RESULTS and part.last > draft.raw_from:
                draft.analyse_from(part.first)
        if noted:
            records.put(change, DamagedFile, noted)
    for each in noted:
        log.error("%s is %s; going on without its %d rows", store.folder / each.path, each.reason, each.rows)


def _matches(part: Part, content: bytes) -> bool:
    if part.checksum is not None:
        return zlib.crc32(content) == part.checksum
    try:  # A file of format 1 or 2 can only be tried.
        every_value = pl.scan_parquet(content).select(pl.len(), pl.all().hash().max().name.prefix("hashed_"))
        return bool(every_value.collect(engine="streaming").item(0, 0) == part.rows)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return False


def _fetched_again(store: Store, part: Part) -> bool:
    with suppress(FileNotFoundError):
        if (origin := store.manifest.origin) and _matches(part, content := origin.read(part.path)):
            disk.make_folder((store.folder / part.path).parent)
            disk.write_atomically(store.folder / part.path, content)
            log.warning("%s was damaged or missing, and is back from the bucket", store.folder / part.path)
            return True
    return False


def _described(folder: Path, part: Part, now: int) -> DamagedFile:
    first, last = part.times or (part.first, part.last)
    return DamagedFile(
        path=part.path,
        table_name=part.table,
        rows=part.rows,
        reason="damaged" if place_aside(folder, part).exists() else "missing",
        first_time=first,
        last_time=None if last == FOREVER else last,
        start_time=now,
        end_time=now,
    )
