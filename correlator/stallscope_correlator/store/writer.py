"""The one writer of a data directory."""

import io
import math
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
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import STATES, TABLES, Index, Manifest, Part, Stage
from stallscope_correlator.store.parts import encode_index
from stallscope_correlator.store.schemas import RESULTS, conform, span, time_span
from stallscope_correlator.store.strays import Strays

READERS_GRACE_S = 300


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
        self.add_part(table, conform(table, rows))

    def add_part(self, table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> None:
        if not frame.is_empty():
            self.add_file(*encoded(table, frame, merges, stage))

    def add_file(self, part: Part, content: bytes) -> None:
        """Add Parquet that was encoded elsewhere. The part's path, size and checksum are filled in."""
        path = self.write(f"{TABLES}/{part.table}/{part.first}", ".parquet", content)
        self.manifest.parts.append(replace(part, path=path, bytes=len(content), checksum=zlib.crc32(content)))

    def adopt(self, part: Part) -> None:
        """Add a part that another process has left in a `staging.Area`."""
        if origin := self.manifest.origin:
            self.add_file(part, _intact(part, origin.read(part.path)))
        else:
            path = self._new_file(f"{TABLES}/{part.table}/{part.first}", ".parquet")
            (self.folder / path).hardlink_to(self.folder / part.path)
            disk.sync((self.folder / path).parent)
            self.manifest.parts.append(replace(part, path=path))

    def take_part(self, part: Part) -> pl.DataFrame:
        """Remove a part and return its rows."""
        self.manifest.parts.remove(part)
        return pl.read_parquet(_intact(part, self.snapshot().content(part)))

    def scan(self, part: Part) -> pl.LazyFrame:
        return self.snapshot().scan(part)

    def save_state(self, until: int, state: bytes) -> None:
        self.manifest.states[until] = self.write(f"{STATES}/{until}", ".state", state)

    def withdraw_after(self, until: int) -> None:
        """Go back to the state saved at `until`: remove every result and state that came later."""
        self.manifest.states = {saved: path for saved, path in self.manifest.states.items() if saved <= until}
        for part in [part for table in RESULTS for part in self.manifest.parts.of(table, until + 1)]:
            if part.first > until:
                self.manifest.parts.remove(part)
            else:
                earlier = self.take_part(part).filter(pl.col("settled") <= until)
                self.add_part(part.table, earlier, part.merges, part.stage)

    def write(self, stem: str, suffix: str, content: bytes) -> str:
        """Write a file under a name that was never used. It is deleted unless the manifest comes to list it."""
        disk.write_atomically(self.folder / (name := self._new_file(stem, suffix)), content)
        return name

    def _new_file(self, stem: str, suffix: str) -> str:
        name = f"{stem}-{uuid.uuid4().hex[:12]}{suffix}"
        disk.make_folder((self.folder / name).parent)
        self.written.add(name)
        return name


def encoded(table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> tuple[Part, bytes]:
    frame.write_parquet(content := io.BytesIO())
    return described(table, frame, merges, stage), content.getvalue()


def described(table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> Part:
    """The part that some rows would be, but for what depends on its file."""
    first, last = frame.select(*span(table)).row(0)
    times = frame.select(*time_span()).row(0) if table in RESULTS and "time" in frame.columns else None
    seen = frame.select(pl.col("seen_time").dt.epoch("s").max()).item() if "seen_time" in frame.columns else None
    return Part("", table, first, last, len(frame), merges, times, seen, stage)


def _intact(part: Part, content: bytes) -> bytes:
    """Rows that are written again would get a fresh checksum."""
    if part.checksum not in (None, zlib.crc32(content)):
        raise ValueError(f"{part.path} is damaged")
    return content


class Store:
    def __init__(self, folder: Path, monotonic: Callable[[], float] = time.monotonic) -> None:
        """Use `open_store`, which holds the lock."""
        self.folder = folder
        self.manifest = manifest.read(folder)
        self.manifest.loose = [part if part.bytes else _with_size(folder, part) for part in self.manifest.loose]
        self._monotonic = monotonic
        self._opened = monotonic()
        self._retired: dict[str, float] = {}
        self._strays = Strays(self.snapshot())

    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder, self.manifest)

    @contextmanager
    def change(self) -> Iterator[Change]:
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

    def discard(self, aside: Change) -> None:
        """Have the files deleted that a `Change` of the caller's own has written, and that nothing came to list."""
        self._retired |= dict.fromkeys(aside.written, -math.inf)

    def sweep(self, grace_s: float = READERS_GRACE_S) -> None:
        """Delete the files that left the manifest, once no query that began before then should be reading them."""
        for path in [path for path, since in self._retired.items() if self._monotonic() - since >= grace_s]:
            (self.folder / path).unlink(missing_ok=True)
            del self._retired[path]
        if self._monotonic() - self._opened >= grace_s:
            self._strays.delete_some(self.manifest, spared=self._retired)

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


def _with_size(folder: Path, part: Part) -> Part:
    with suppress(FileNotFoundError):
        return replace(part, bytes=(folder / part.path).stat().st_size)
    return part


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    if (folder / manifest.NAME).exists():
        if manifest.read(folder).remote:  # A newer format is refused before anything is touched.
            raise UserError(
                "a bucket can only be read. Give a correlator's own data directory, which it publishes to `url` in "
                "[correlator.bucket]"
            )
    elif strangers := [name for name in (TABLES, STATES) if (folder / name).exists()]:
        raise UserError(f"{folder} has no {manifest.NAME} but holds {strangers[0]}/; choose another data directory")
    with disk.exclusive(folder):
        if not (folder / manifest.NAME).exists():
            disk.write_atomically(folder / manifest.NAME, manifest.encode(Manifest(manifest.VERSION)))
        store = Store(folder)
        yield store
        store.sweep(grace_s=0)
