"""How a command adds records, whether or not a correlator is writing to the data directory."""

import io
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl

from stallscope_collector import disk
from stallscope_correlator.records import Record
from stallscope_correlator.store import records
from stallscope_correlator.store.schemas import RECORDS
from stallscope_correlator.store.writer import Store, open_store

FOLDER = "inbox"
PATIENCE_S = 60

Put = Callable[[type[Record], pl.DataFrame], object]

log = logging.getLogger(__name__)


@contextmanager
def recording(folder: Path) -> Iterator[Put]:
    """Give a function like `records.put`. Its records are published together when the context ends."""
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(folder))
        except disk.InUseError:
            yield stack.enter_context(_posting(folder))
        else:
            collect(store)
            change = stack.enter_context(store.change())
            yield lambda kind, rows: records.put(change, kind, rows)


def collect(store: Store) -> None:
    """Store what commands have left. A crash before a parcel is removed only stores it again."""
    for parcel in sorted((store.folder / FOLDER).glob("*.ready")):
        files = sorted(parcel.iterdir())
        with store.change() as change:
            for path in files:
                records.put(change, RECORDS[path.suffix[1:]], pl.read_parquet(path, glob=False))
        _remove(parcel)


@contextmanager
def _posting(folder: Path) -> Iterator[Put]:
    parcel = folder / FOLDER / str(time.time_ns())
    disk.make_folder(parcel)

    def put(kind: type[Record], rows: pl.DataFrame) -> None:
        rows.write_parquet(content := io.BytesIO())
        disk.write_atomically(parcel / f"{time.time_ns()}.{kind.table}", content.getvalue())

    try:
        yield put
    except BaseException:
        _remove(parcel)
        raise
    ready, give_up = parcel.rename(parcel.with_suffix(".ready")), time.monotonic() + PATIENCE_S
    disk.sync(ready.parent)
    while ready.exists() and time.monotonic() < give_up:
        time.sleep(0.2)
        with suppress(disk.InUseError), open_store(folder) as store:
            collect(store)
    if ready.exists():
        log.warning("the records wait in %s until the process that is writing there takes them", ready)


def _remove(parcel: Path) -> None:
    """In the order of storing, so that what a crash leaves cannot undo a later record."""
    for path in sorted(parcel.iterdir()):
        path.unlink()
    parcel.rmdir()
