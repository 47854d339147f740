"""Lets a command store records. If a correlator holds the lock, they wait in `inbox/` for it to store them."""

import io
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException, PolarsError

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.common.records import Record
from stallscope_correlator.store import records
from stallscope_correlator.store.schemas import RECORDS, conform
from stallscope_correlator.store.writer import Store, open_store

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
            yield stack.enter_context(_queued(folder))
        else:
            collect(store)
            change = stack.enter_context(store.change())
            yield lambda kind, rows: records.put(change, kind, rows)


def collect(store: Store) -> None:
    """Store what commands have left. After a crash, the same records are only stored again."""
    for pending in sorted((store.folder / FOLDER).glob("*.ready")):
        try:
            with store.change() as change:
                for kind, rows in _contents(pending):
                    records.put(change, kind, rows)
        except _UnreadableError as error:
            log.error("the records in %s are left out: %s", pending.rename(pending.with_suffix(UNREADABLE)), error)
        else:
            _remove(pending)


def _contents(pending: Path) -> Iterator[tuple[type[Record], pl.DataFrame]]:
    if not os.access(pending, os.R_OK | os.W_OK):
        raise _UnreadableError("they are another user's")
    for path in sorted(pending.iterdir()):
        if not (kind := RECORDS.get(path.suffix[1:])):
            raise _UnreadableError(f"{path.name} is of no table that this release knows")
        content = path.read_bytes()
        try:
            rows = pl.read_parquet(content)
            conform(kind.table, rows)
        except (PolarsError, PanicException, OSError) as error:
            raise _UnreadableError(f"{path.name}: {error}") from None
        yield kind, rows


@contextmanager
def _queued(folder: Path) -> Iterator[Put]:
    pending = folder / FOLDER / str(time.time_ns())
    disk.make_folder(pending)

    def put(kind: type[Record], rows: pl.DataFrame) -> None:
        rows.write_parquet(content := io.BytesIO())
        disk.write_atomically(pending / f"{time.time_ns()}.{kind.table}", content.getvalue())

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
    if ready.exists():
        log.warning("the records wait in %s until the process that is writing there takes them", ready)


def _remove(pending: Path) -> None:
    """Oldest first, so that a file that a crash leaves cannot overwrite a later record."""
    for path in sorted(pending.iterdir()):
        path.unlink()
    pending.rmdir()
