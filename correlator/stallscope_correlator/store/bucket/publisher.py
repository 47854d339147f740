"""Uploads a data directory to its bucket in the background: new files first, and then the manifest."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec.structs import replace

from stallscope_correlator.store.bucket import state_files
from stallscope_correlator.store.bucket.lease import Lease
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import STAGED, STATES, TABLES, Manifest
from stallscope_correlator.store.origin import PARALLEL_REQUESTS
from stallscope_correlator.store.orphan_files import ABANDONED_AFTER_S
from stallscope_correlator.store.writer import READERS_GRACE_S


def ignoring_missing_state(path: str) -> AbstractContextManager[None]:
    """Analysis does without a state that is missing, so that must not hold up everything else."""
    return suppress(FileNotFoundError) if path.startswith(f"{STATES}/") else nullcontext()


class Publisher:
    """Its methods block. Whatever fails is done by a later call."""

    def __init__(
        self, lease: Lease, snapshot: Callable[[], Snapshot], monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._lease = lease
        self._snapshot = snapshot
        self._monotonic = monotonic
        self._uploaded: set[str] = set()
        """Files that are in the bucket, and in no manifest that has been put."""
        self._retired: dict[str, float] = {}

    def publish(self) -> None:
        snapshot, files = state_files.read(self._snapshot)
        local, held = snapshot.manifest, self._lease.confirm(snapshot.manifest)
        if (held.manifest.changes, held.owner.files) == (local.changes, files):
            return
        before = self.published()
        added, gone = local.paths(unless_in=before), before.paths(unless_in=local)
        self._upload(snapshot, added - self._uploaded)
        superseded, self._uploaded = self._uploaded - added, set()
        self._lease.put(local, files)
        self._retired |= dict.fromkeys(gone | superseded, self._monotonic())

    def published(self) -> Manifest:
        """An index that has since been replaced may be in the bucket alone."""
        held = self._lease.confirm(self._snapshot().manifest)
        return replace(held.manifest, origin=self._lease.bucket, remote=True)

    def sweep(self) -> None:
        """Delete what has not been listed for a while. Renewing the lease first shows that no new owner lists it."""
        if due := [path for path, since in self._retired.items() if self._monotonic() - since >= READERS_GRACE_S]:
            self._lease.renew(self._snapshot().manifest)
            self._lease.bucket.objects().delete(due)
            for path in due:
                del self._retired[path]

    def find_orphans(self) -> None:
        """Mark for deletion the objects that crashes have left. This lists the whole prefix."""
        objects, long_ago = self._lease.bucket.objects(), time.time() - ABANDONED_AFTER_S
        found = {*objects.under(TABLES), *objects.under(STATES)} - self.published().paths() - self._uploaded
        abandoned = {path for path, put_at in objects.under(STAGED).items() if put_at < long_ago}
        self._retired = dict.fromkeys(found | abandoned, self._monotonic()) | self._retired

    def _upload(self, snapshot: Snapshot, paths: set[str]) -> None:
        def upload(path: str) -> None:
            with ignoring_missing_state(path):
                self._lease.bucket.objects().put(path, snapshot.read(path))
            self._uploaded.add(path)
            self._retired.pop(path, None)

        with ThreadPoolExecutor(PARALLEL_REQUESTS, "upload") as pool:
            list(pool.map(upload, paths))
