"""Lets a command store records or imported history. If a correlator holds the lock, they wait for it in `inbox/`."""

import io
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException, PolarsError

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.common.records import Record
from stallscope_correlator.store import imports, records
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.schemas import RECORDS, SCHEMAS, conform
from stallscope_correlator.store.writer import Change, Store, open_store

FOLDER = "inbox"
UNREADABLE = ".unreadable"
WAIT_S = 60

Put = Callable[[type[Record], pl.DataFrame], object]

log = logging.getLogger(__name__)


class _UnreadableError(Exception):
    """The files themselves are faulty, so a retry would fail too."""


@contextmanager
def recording(folder: Path) -> Iterator[Put]:
    """Give a function like `records.put`. Its records are published together when the context ends."""
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(folder))
        except disk.InUseError:
            queue = stack.enter_context(_queued(folder))
            yield lambda kind, rows: queue(kind.table, rows)
        else:
            collect(store)
            change = stack.enter_context(store.change())
            yield lambda kind, rows: records.put(change, kind, rows)


def prepare(folder: Path) -> None:
    """Make an empty data directory, unless there is one."""
    with suppress(disk.InUseError), open_store(folder):
        pass


def submit_import(folder: Path, frames: imports.Frames) -> None:
    """Return once `imports.store` has taken them."""
    try:
        with open_store(folder) as store:
            with store.change() as change:
                imports.store(change, frames)
            compact(store)
    except disk.InUseError:
        with _queued(folder, must_arrive=True) as queue:
            for table, rows in frames.items():
                queue(table, rows)


def collect(store: Store) -> None:
    """Store what commands have left. After a crash, the same records are only stored again."""
    for pending in sorted((store.folder / FOLDER).glob("*.ready")):
        try:
            with store.change() as change:
                _store(change, pending)
        except _UnreadableError as error:
            log.error("the records in %s are left out: %s", pending.rename(pending.with_suffix(UNREADABLE)), error)
        else:
            _remove(pending)


def _store(change: Change, pending: Path) -> None:
    history = {}
    for table, rows in _contents(pending):
        if table in RECORDS:
            records.put(change, RECORDS[table], rows)
        else:
            history[table] = rows
    if history:
        imports.store(change, history)


def _contents(pending: Path) -> Iterator[tuple[str, pl.DataFrame]]:
    if not os.access(pending, os.R_OK | os.W_OK):
        raise _UnreadableError("they are another user's")
    for path in sorted(pending.iterdir()):
        if (table := path.suffix[1:]) not in (*SCHEMAS, imports.DAY_MARK):
            raise _UnreadableError(f"{path.name} is of no table that this release knows")
        content = path.read_bytes()
        try:
            rows = pl.read_parquet(content)
            if table in SCHEMAS:
                conform(table, rows)
        except (PolarsError, PanicException, OSError) as error:
            raise _UnreadableError(f"{path.name}: {error}") from None
        yield table, rows


@contextmanager
def _queued(folder: Path, *, must_arrive: bool = False) -> Iterator[Callable[[str, pl.DataFrame], None]]:
    pending = folder / FOLDER / str(time.time_ns())
    disk.make_folder(pending)

    def put(table: str, rows: pl.DataFrame) -> None:
        rows.write_parquet(content := io.BytesIO())
        disk.write_atomically(pending / f"{time.time_ns()}.{table}", content.getvalue())

    try:
        yield put
    except BaseException:
        _remove(pending)
        raise
    ready, deadline = pending.rename(pending.with_suffix(".ready")), time.monotonic() + WAIT_S
    disk.sync(ready.parent)
    while ready.exists() and time.monotonic() < deadline:
        time.sleep(0.2)
        with suppress(disk.InUseError), open_store(folder) as store:
            collect(store)
    if ready.with_suffix(UNREADABLE).exists():
        raise UserError("the correlator could not read the records. Run the same release as it does, as the same user")
    if ready.exists() and must_arrive:
        raise UserError(f"another process writes to {folder}, and has not taken the history. Run this again")
    if ready.exists():
        log.warning("the records wait in %s until the process that is writing there takes them", ready)


def _remove(pending: Path) -> None:
    """It loses its suffix first, so that what a crash leaves of it is never stored."""
    shutil.rmtree(pending.rename(pending.with_suffix(".done")))
