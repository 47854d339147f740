"""How the command sees the store and gets its results into it, whether or not a correlator is running."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.runner import update_results
from stallscope_correlator.analysis.reanalysis.swap import OFFERED, REFUSED, Swap, collect
from stallscope_correlator.store import manifest, staging
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store

PATIENCE_S = 600
BUCKET_PATIENCE_S = 60


def published(folder: Path) -> Snapshot:
    return staging.portable(Snapshot.of(folder))


def caught_up(folder: Path) -> Snapshot:
    """A topology that was corrected a moment ago may not be in the bucket yet."""
    changes, give_up = manifest.read(folder).changes, time.monotonic() + BUCKET_PATIENCE_S
    while (snapshot := published(folder)).manifest.changes < changes:
        if time.monotonic() > give_up:
            raise UserError(f"the bucket lacks the latest changes to {folder}. Only a running correlator uploads them")
        time.sleep(1)
    return snapshot


def offer(folder: Path, swap: Swap, startup_grace_s: int) -> bool:
    """Return whether it was taken. It is not if the results have changed meanwhile."""
    offered, refused, give_up = folder / OFFERED, folder / REFUSED, time.monotonic() + PATIENCE_S
    refused.unlink(missing_ok=True)
    disk.write_atomically(offered, msgspec.msgpack.encode(swap))
    while offered.exists():
        with suppress(disk.InUseError), open_store(folder) as store:
            collect(store)
            if store.manifest.unread_from:
                update_results(store, Analysis(startup_grace_s), store.manifest.newest)
            break
        if time.monotonic() > give_up:
            offered.unlink(missing_ok=True)
            raise UserError(f"the process that writes to {folder} does not take the results. Is it of this release?")
        time.sleep(0.2)
    was_refused = refused.exists()
    refused.unlink(missing_ok=True)
    return not was_refused
