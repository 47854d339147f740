"""The one writer of a data directory."""

import io
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import polars as pl

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.store import manifest
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest, Part, Stage
from stallscope_correlator.store.schemas import RESULTS, conform, span, time_span

TABLES, STATES = "tables", "states"
READERS_GRACE_S = 300


class Change:
    """Edits that become visible together, or not at all."""

    def __init__(self, folder: Path, draft: Manifest) -> None:
        self.folder = folder
        self.manifest = draft
        self.written: set[str] = set()

    def append(self, table: str, rows: pl.DataFrame) -> None:
        """Add rows whose times are Unix seconds."""
        self.add_part(table, conform(table, rows))

    def add_part(self, table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> None:
        if frame.is_empty():
            return
        first, last = frame.select(*span(table)).row(0)
        times = frame.select(*time_span()).row(0) if table in RESULTS and "time" in frame.columns else None
        seen = frame.select(pl.col("seen_time").dt.epoch("s").max()).item() if "seen_time" in frame.columns else None
        content = io.BytesIO()
        frame.write_parquet(content)
        path = self._write(f"{TABLES}/{table}/{first}", ".parquet", content.getvalue())
        self.manifest.parts.append(Part(path, table, first, last, len(frame), merges, times, seen, stage))

    def take_part(self, part: Part) -> pl.DataFrame:
        """Remove a part and return its rows."""
        self.manifest.parts.remove(part)
        return self.scan(part).collect()

    def scan(self, part: Part) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / part.path, glob=False, hive_partitioning=False)

    def save_state(self, until: int, state: bytes) -> None:
        self.manifest.states[until] = self._write(f"{STATES}/{until}", ".state", state)

    def withdraw_after(self, until: int) -> None:
        """Go back to the state saved at `until`: remove every result and state that came later."""
        self.manifest.states = {saved: path for saved, path in self.manifest.states.items() if saved <= until}
        for part in [part for part in self.manifest.parts if part.table in RESULTS and part.last > until]:
            self.add_part(part.table, self.take_part(part).filter(pl.col("settled") <= until), part.merges, part.stage)

    def _write(self, stem: str, suffix: str, content: bytes) -> str:
        name = f"{stem}-{uuid.uuid4().hex[:12]}{suffix}"
        disk.make_folder((self.folder / name).parent)
        disk.write_atomically(self.folder / name, content)
        self.written.add(name)
        return name


class Store:
    def __init__(self, folder: Path, monotonic: Callable[[], float] = time.monotonic) -> None:
        """Use `open_store`, which holds the lock."""
        self.folder = folder
        self.manifest = manifest.read(folder)
        self._monotonic = monotonic
        found = (path for kind in (TABLES, STATES) for path in (folder / kind).rglob("*") if path.is_file())
        unlisted = {str(path.relative_to(folder)) for path in found} - self.manifest.paths()
        self._retired = dict.fromkeys(unlisted, monotonic())

    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder, self.manifest)

    @contextmanager
    def change(self) -> Iterator[Change]:
        change = Change(self.folder, self.manifest.draft())
        try:
            yield change
        except BaseException:
            self._retired |= dict.fromkeys(change.written, -float("inf"))
            raise
        if change.manifest != self.manifest:
            change.manifest.version = manifest.VERSION
            disk.write_atomically(self.folder / manifest.NAME, msgspec.json.encode(change.manifest))
            unlisted = (self.manifest.paths() | change.written) - change.manifest.paths()
            self._retired |= dict.fromkeys(unlisted, self._monotonic())
            self.manifest = change.manifest

    def sweep(self, grace_s: float = READERS_GRACE_S) -> None:
        """Delete the files that left the manifest, once no query that began before then should be reading them."""
        for path in [path for path, since in self._retired.items() if self._monotonic() - since >= grace_s]:
            (self.folder / path).unlink(missing_ok=True)
            del self._retired[path]


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    if (folder / manifest.NAME).exists():
        manifest.read(folder)  # A newer format is refused before anything is touched.
    elif strangers := [name for name in (TABLES, STATES) if (folder / name).exists()]:
        raise UserError(f"{folder} has no {manifest.NAME} but holds {strangers[0]}/; choose another data directory")
    with disk.exclusive(folder):
        if not (folder / manifest.NAME).exists():
            disk.write_atomically(folder / manifest.NAME, msgspec.json.encode(Manifest(manifest.VERSION)))
        store = Store(folder)
        yield store
        store.sweep(grace_s=0)
