"""How `stallscope reanalyse` asks for a rerun and waits for it, whether or not a correlator is running."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.driver import saved_states
from stallscope_correlator.analysis.driver.live import LiveAnalysis
from stallscope_correlator.analysis.driver.rerun import Rerunner
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.reruns import LOOKAHEAD_S, Rerun
from stallscope_correlator.store.schemas import TELEMETRY
from stallscope_correlator.store.writer import Store, open_store

SUFFIX = ".rerun"
POLL_S = 0.5


def reanalyse(
    folder: Path,
    since: int,
    until: int,
    startup_grace_s: int,
    shards: Shards | None = None,
    watch: Callable[[int], None] = lambda reached: None,
) -> None:
    """`watch` is told how far it has come."""
    _check(Snapshot.of(folder), since, until)
    asked = Rerun(since + LOOKAHEAD_S + 1, until, None, str(time.time_ns()), startup_grace_s, shards is not None)
    disk.make_folder(folder / inbox.FOLDER)
    disk.write_atomically(path := folder / inbox.FOLDER / f"{asked.request}{SUFFIX}", msgspec.json.encode(asked))

    def is_pending() -> bool:
        is_waiting = path.exists()  # First, because the correlator lists it before it deletes the file.
        own = [rerun for rerun in manifest.read(folder).reruns if rerun.request == asked.request]
        for rerun in own:
            watch(rerun.since - LOOKAHEAD_S - 1)
        return is_waiting or bool(own)

    while is_pending():
        with suppress(disk.InUseError), open_store(folder) as store:
            collect(store)
            LiveAnalysis(store, startup_grace_s).update(store.manifest.newest)
            rerunner = Rerunner(store, startup_grace_s, shards)
            while rerunner.step():
                is_pending()
            LiveAnalysis(store, startup_grace_s).update(store.manifest.newest)
            return
        time.sleep(POLL_S)


def collect(store: Store) -> None:
    """List the reruns that commands have asked for. One replaces any earlier request that it covers."""
    for path in sorted((store.folder / inbox.FOLDER).glob(f"*{SUFFIX}")):
        try:
            new = msgspec.json.decode(path.read_bytes(), type=Rerun)
        except (msgspec.DecodeError, PermissionError):
            path.rename(path.with_suffix(inbox.UNREADABLE))
            raise
        with store.change() as change:
            old = change.manifest.reruns
            others = (
                each for each in old if not (each.request and new.since <= each.since and each.until <= new.until)
            )
            change.manifest.reruns = (*others, new)
        path.unlink()


def shown(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%F %T} UTC"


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
    for lost in records.lasting(snapshot, DamagedFile, past=0):
        last = lost.last_time or lost.first_time
        if lost.table_name in TELEMETRY and last > max((saved for saved in stored.states if saved <= since), default=0):
            raise UserError(
                f"raw rows from {shown(lost.first_time)} to {shown(last)} were lost with the damaged file "
                f"{lost.path}. Give a later --from"
            )
