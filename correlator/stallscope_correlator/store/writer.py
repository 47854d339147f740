"""Writes to a data directory: adds and removes files, and publishes each change by replacing the manifest."""

import io
import math
import os
import pwd
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.store import manifest
from stallscope_correlator.store.data_files import DataFile, Index, Stage, encode_index
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import STATES, TABLES, Manifest
from stallscope_correlator.store.orphan_files import OrphanFiles
from stallscope_correlator.store.schemas import RESULTS, SCHEMAS, conform, span, time_span

READERS_GRACE_S = 300
ROW_GROUP = 2**17
"""Rows. A writer holds a group in memory, and a query of one node skips the other groups of a sorted file."""
NARROW = pl.Int8, pl.Int16, pl.Int32


class Change:
    """Edits that become visible together, or not at all."""

    def __init__(self, folder: Path, draft: Manifest) -> None:
        self.folder = folder
        self.manifest = draft
        self.written: set[str] = set()

    def snapshot(self) -> Snapshot:
        """With the edits so far."""
        return Snapshot(self.folder, self.manifest)

    def append(self, table: str, rows: pl.DataFrame) -> None:
        """Add rows whose times are Unix seconds."""
        self.add_rows(table, conform(table, rows))

    def add_rows(self, table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> None:
        if not frame.is_empty():
            self.add_file(*encoded(table, frame, merges, stage))

    def add_file(self, file: DataFile, content: bytes) -> None:
        """Add Parquet that was encoded elsewhere. The file's path, size and checksum are filled in."""
        path = self.write(f"{TABLES}/{file.table}/{file.first}", ".parquet", content)
        self.manifest.files.append(replace(file, path=path, bytes=len(content), checksum=zlib.crc32(content)))

    def adopt(self, file: DataFile) -> None:
        """Add a file that another process has left in a `StagingArea`."""
        if origin := self.manifest.origin:
            self.add_file(file, _intact(file, origin.read(file.path)))
        else:
            path = self._new_file(f"{TABLES}/{file.table}/{file.first}", ".parquet")
            (self.folder / path).hardlink_to(self.folder / file.path)
            disk.sync((self.folder / path).parent)
            self.manifest.files.append(replace(file, path=path))

    def take_rows(self, file: DataFile) -> pl.DataFrame:
        """Remove a file and return its rows."""
        self.manifest.files.remove(file)
        return pl.read_parquet(_intact(file, self.snapshot().content(file)))

    def scan(self, file: DataFile) -> pl.LazyFrame:
        return self.snapshot().scan(file)

    def save_state(self, until: int, state: bytes) -> None:
        self.manifest.states[until] = self.write(f"{STATES}/{until}", ".state", state)

    def withdraw_after(self, until: int) -> None:
        """Go back to the state saved at `until`: remove every result and state that came later."""
        self.manifest.states = {saved: path for saved, path in self.manifest.states.items() if saved <= until}
        for file in [file for table in RESULTS for file in self.manifest.files.of(table, until + 1)]:
            if file.first > until:
                self.manifest.files.remove(file)
            else:
                earlier = self.take_rows(file).filter(pl.col("settled") <= until)
                self.add_rows(file.table, earlier, file.merges, file.stage)

    def write(self, stem: str, suffix: str, content: bytes) -> str:
        """Write a file under a name that was never used. It is deleted unless the manifest comes to list it."""
        disk.write_atomically(self.folder / (name := self._new_file(stem, suffix)), content)
        return name

    def _new_file(self, stem: str, suffix: str) -> str:
        name = f"{stem}-{uuid.uuid4().hex[:12]}{suffix}"
        disk.make_folder((self.folder / name).parent)
        self.written.add(name)
        return name


def encoded(table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> tuple[DataFile, bytes]:
    level = None if merges else 1  # Most first files are merged within a minute.
    widened(table, frame).sink_parquet(content := io.BytesIO(), compression_level=level, row_group_size=ROW_GROUP)
    return described(table, frame, merges, stage), content.getvalue()


def widened(table: str, frame: pl.DataFrame) -> pl.LazyFrame:
    """With the table's own types for integers that were narrowed to save memory."""
    narrow = [name for name, dtype in frame.schema.items() if dtype in NARROW and SCHEMAS[table].get(name) == pl.Int64]
    return frame.lazy().cast(dict.fromkeys(narrow, pl.Int64))


def described(table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> DataFile:
    """The manifest's entry for these rows, without the path, size and checksum."""
    first, last = frame.select(*span(table)).row(0)
    times = frame.select(*time_span()).row(0) if table in RESULTS and "time" in frame.columns else None
    seen = frame.select(pl.col("seen_time").dt.epoch("s").max()).item() if "seen_time" in frame.columns else None
    return DataFile("", table, first, last, len(frame), merges, times, seen, stage)


def _intact(file: DataFile, content: bytes) -> bytes:
    """Checked before rows are rewritten, because a new checksum would hide the damage."""
    if file.checksum not in (None, zlib.crc32(content)):
        raise ValueError(f"{file.path} is damaged")
    return content


class Store:
    def __init__(self, folder: Path, monotonic: Callable[[], float] = time.monotonic) -> None:
        """Use `open_store`, which holds the lock."""
        self.folder = folder
        self.manifest = manifest.read(folder)
        self.manifest.loose = [file if file.bytes else _with_size(folder, file) for file in self.manifest.loose]
        self.lock = threading.RLock()
        """Held for as long as a change is made. Work that takes long uses a `BackgroundStore` instead."""
        self._monotonic = monotonic
        self._opened = monotonic()
        self._retired: dict[str, float] = {}
        self._orphans = OrphanFiles(self.snapshot())

    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder, self.manifest)

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self.lock:
            change = Change(self.folder, self.manifest.draft())
            try:
                yield change
            except BaseException:
                self._retired |= dict.fromkeys(change.written, -math.inf)
                raise
            try:
                if change.manifest != self.manifest:
                    self._publish(change)
            finally:
                self._retired |= dict.fromkeys(change.written, self._monotonic())

    def sweep(self, grace_s: float = READERS_GRACE_S) -> None:
        """Delete the files that left the manifest, once no query that began before then should be reading them."""
        with self.lock:
            due = [path for path, since in self._retired.items() if self._monotonic() - since >= grace_s]
        for path in due:
            (self.folder / path).unlink(missing_ok=True)
            del self._retired[path]
        if self._monotonic() - self._opened >= grace_s:
            self._orphans.delete_some(self.manifest, keep=self._retired)

    def _publish(self, change: Change) -> None:
        """Leaves in `change.written` only what is not listed."""
        before, after = self.manifest, change.manifest
        after.version, after.changes = manifest.VERSION, before.changes + 1
        after.indexes = [_written(change, index) if index.unwritten else index for index in after.indexes]
        gone, added = before.paths(after, evicted=False), after.paths(before, evicted=False)
        disk.write_atomically(self.folder / manifest.NAME, manifest.encode(after))
        self.manifest = after
        self._retired |= dict.fromkeys(gone, self._monotonic())
        change.written -= added


def _written(change: Change, index: Index) -> Index:
    path = change.write(f"{TABLES}/{index.table}/{index.first}", ".index", encode_index(index.unwritten))
    return replace(index, path=path, unwritten=())


def _with_size(folder: Path, file: DataFile) -> DataFile:
    with suppress(FileNotFoundError):
        return replace(file, bytes=(folder / file.path).stat().st_size)
    return file


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    if (folder / manifest.NAME).exists():
        if manifest.read(folder).remote:  # A newer format is refused before anything is touched.
            raise UserError(
                "a bucket can only be read. Give a correlator's own data directory, which it publishes to `url` in "
                "[correlator.bucket]"
            )
        if os.geteuid() == 0 and (owner := (folder / manifest.NAME).stat().st_uid):
            raise UserError(
                f"{folder} belongs to another account, which could not read what root writes there. "
                f"Run this as that account: sudo -u {_account_name(owner)} stallscope ..."
            )
    elif foreign := [name for name in (TABLES, STATES) if (folder / name).exists()]:
        raise UserError(f"{folder} has no {manifest.NAME} but holds {foreign[0]}/; choose another data directory")
    with disk.exclusive(folder):
        if not (folder / manifest.NAME).exists():
            disk.write_atomically(folder / manifest.NAME, manifest.encode(Manifest(manifest.VERSION)))
        store = Store(folder)
        yield store
        store.sweep(grace_s=0)


def _account_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"'#{uid}'"
