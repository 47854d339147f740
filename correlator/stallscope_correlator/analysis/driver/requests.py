"""How `stallscope reanalyse` asks for a rerun and waits for it, whether or not a correlator is running."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import polars as pl
from msgspec.structs import replace

from stallscope_collector import __version__, disk
from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.driver import analyse_all, saved_states
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.common.records.wiring import RECORDS as TOPOLOGY
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.reruns import Rerun, RerunRequest
from stallscope_correlator.store.schemas import TELEMETRY
from stallscope_correlator.store.writer import Store, open_store

SUFFIX = ".rerun"
POLL_S = 0.5

Watcher = Callable[[int, range], None]
"""It is told how far a reanalysis has come, and the seconds that were asked for, widened to saved states."""


def reanalyse(
    folder: Path,
    since: int,
    until: int,
    startup_grace_s: int,
    shards: Shards | None = None,
    watch: Watcher = lambda reached, seconds: None,
) -> tuple[int, int | None]:
    """Return the span in which all jobs were analysed again. It has no end if it reaches the present."""
    snapshot = Snapshot.of(folder)
    _check(snapshot, since, until)
    stored = snapshot.manifest
    first = max((saved for saved in stored.states if saved <= since), default=saved_states.first_minute(stored))
    seconds = range(first, min(saved_states.next_minute(until), stored.final_until))
    request = RerunRequest(first, startup_grace_s, shards is not None, _fingerprint(snapshot, startup_grace_s, until))
    disk.make_folder(folder / inbox.FOLDER)
    path = folder / inbox.FOLDER / f"{time.time_ns()}{SUFFIX}"
    disk.write_atomically(path, msgspec.json.encode(Rerun(first, seconds.stop, None, stored.changes, request)))

    def is_pending() -> bool:
        if path.exists():  # First, because the correlator lists it before it deletes the file.
            return True
        if path.with_suffix(inbox.UNREADABLE).exists():
            raise UserError("the correlator could not read the request. Run the same release as it does, as its user")
        waiting = [each.since for each in manifest.read(folder).reruns if each.request]
        watch(waiting[-1] if waiting else seconds.stop, seconds)
        return bool(waiting)

    while is_pending():
        with suppress(disk.InUseError), open_store(folder) as store:
            collect(store)
            analyse_all(store, startup_grace_s, shards=shards, after_step=is_pending)
            break
        time.sleep(POLL_S)
    return first, seconds.stop if seconds.stop < stored.final_until else None


def collect(store: Store) -> None:
    """List the reruns that commands have asked for."""
    for path in sorted((store.folder / inbox.FOLDER).glob(f"*{SUFFIX}")):
        try:
            new = msgspec.json.decode(path.read_bytes(), type=Rerun)
        except (msgspec.DecodeError, PermissionError):
            path.rename(path.with_suffix(inbox.UNREADABLE))
            raise
        with store.change() as change:
            change.manifest.reruns = _with_request(change.manifest.reruns, new)
        path.unlink()


def shown(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%F %T} UTC"


def _with_request(reruns: tuple[Rerun, ...], new: Rerun) -> tuple[Rerun, ...]:
    """The same request again carries on where it stopped. Another one replaces those that it covers."""
    others = []
    for old in reruns:
        if not (old.request and new.request):
            others.append(old)
        elif old.request.fingerprint == new.request.fingerprint and old.request.since <= new.since <= old.since:
            # Past its end, it has followed only the jobs that were running there.
            since = old.since if old.since < old.until or new.until <= old.until else new.since
            new = replace(new, since=since, until=max(old.until, new.until))
        elif not (new.since <= old.since and old.until <= new.until):
            others.append(old)
    return (*others, new)


def _fingerprint(snapshot: Snapshot, startup_grace_s: int, until: int) -> str:
    """Cables that were moved after `until` do not count, as on a large site some always are."""
    digest = hashlib.sha256(f"{__version__} {RULES_VERSION} {startup_grace_s}".encode())
    for kind in TOPOLOGY:
        begun = records.scan(snapshot, kind).filter(pl.col("start_time") <= until)
        ended = begun.with_columns(end_time=pl.when(pl.col("end_time") <= until).then("end_time"))
        digest.update(ended.sort(kind.key).collect().write_json().encode())
    return digest.hexdigest()


def _check(snapshot: Snapshot, since: int, until: int) -> None:
    stored = snapshot.manifest
    if stored.remote:
        raise UserError("only its correlator writes to a bucket: give that correlator's own data directory")
    if not (stored.states and snapshot.has("gpu_holder")):
        raise UserError(f"{snapshot.folder} holds no raw rows that have been analysed")
    first = min(each.first for each in stored.files.spans("gpu_holder")) - 1
    if until <= first or since >= stored.newest:
        raise UserError(f"there are no raw rows in that range. They run from {shown(first)} to {shown(stored.newest)}")
    if since < (earliest := saved_states.earliest_start(stored)):
        raise UserError(
            f"raw rows from before {shown(stored.raw_from)} have been removed. The earliest --from is {shown(earliest)}"
        )
    # The old results may have been made before the rows were lost.
    for lost in records.active(snapshot, DamagedFile, after=0):
        last = lost.last_time or lost.first_time
        if lost.table_name in TELEMETRY and last > max((saved for saved in stored.states if saved <= since), default=0):
            raise UserError(
                f"raw rows from {shown(lost.first_time)} to {shown(last)} were lost with the damaged file "
                f"{lost.path}. Give a later --from"
            )
