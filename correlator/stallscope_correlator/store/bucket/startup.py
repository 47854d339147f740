"""Opens a correlator's data directory. An empty one is first filled from the bucket."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.store import manifest
from stallscope_correlator.store.bucket import bucket_at, state_files
from stallscope_correlator.store.bucket.eviction import evict
from stallscope_correlator.store.bucket.lease import (
    TOKENS,
    Lease,
    NotOwnerError,
    PublishedManifest,
    check_conditions,
    fetch,
)
from stallscope_correlator.store.bucket.publisher import ignoring_missing_state
from stallscope_correlator.store.bucket_errors import BucketError
from stallscope_correlator.store.manifest import STATES, TABLES
from stallscope_correlator.store.origin import PARALLEL_REQUESTS, Bucket
from stallscope_correlator.store.writer import Store, open_store

RESTORED_S = 3 * 3600
"""Older telemetry stays in the bucket, so that a replacement starts soon."""

log = logging.getLogger(__name__)


@contextmanager
def open_owned(folder: Path, settings: BucketSettings) -> Iterator[Store]:
    bucket = bucket_at(settings.url, settings) if settings.url else None
    if bucket and _is_unused(folder):
        with disk.exclusive(folder):
            if found := fetch(bucket):
                _restore(folder, bucket, _take_over(Lease(bucket, folder), found, settings.takeover_after_s))
    with open_store(folder) as store:
        if bucket:
            _confirm(store, bucket)
        elif isinstance(old := store.manifest.origin, Bucket) and any(p.evicted for p in store.manifest.files.spans()):
            raise UserError(f"some of the files of {folder} are only in {old.url}: set `url` in [correlator.bucket]")
        with store.change() as change:
            change.manifest.origin = bucket
        yield store


def _is_unused(folder: Path) -> bool:
    is_foreign = any((folder / name).exists() for name in (TABLES, STATES)) and not (folder / TOKENS).exists()
    return not (folder / manifest.NAME).exists() and not is_foreign


def _confirm(store: Store, bucket: Bucket) -> None:
    """A bucket that has worked before may be down now. A new one that fails is more likely a mistake."""
    is_new = store.manifest.origin != bucket
    try:
        if is_new:
            check_conditions(bucket)
            bucket.objects().delete(["probe"])  # A store that refuses to delete would only grow.
        Lease(bucket, store.folder).confirm(store.manifest)
    except BucketError as error:
        if is_new:
            raise
        log.warning("starting without the bucket: %s", error)


def _take_over(lease: Lease, found: PublishedManifest, silent_s: float) -> PublishedManifest:
    """No clocks are compared: a running owner replaces the manifest within `silent_s`."""
    bucket, host = lease.bucket, found.owner.host
    check_conditions(bucket)
    if not (found.owner.stopped or lease.is_ours(found)):
        log.info("waiting %g s to see whether the correlator on %s still writes to %s", silent_s, host, bucket.url)
        deadline = time.monotonic() + silent_s
        while time.monotonic() < deadline:
            time.sleep(min(silent_s / 4, 2))
            if (again := fetch(bucket)) is None or again.version != found.version:
                raise NotOwnerError(f"{bucket.url} is in use by a correlator on {host}. Each needs a url of its own")
    log.info("carrying on from %s, where the correlator on %s left off", bucket.url, host)
    return lease.take(found)


def _restore(folder: Path, bucket: Bucket, published: PublishedManifest) -> None:
    """The manifest comes last, so a restore that is cut short is done again."""

    def download(path: str) -> None:
        if not (folder / path).exists():
            with ignoring_missing_state(path):
                _write(folder, path, bucket.read(path))

    local = replace(published.manifest.draft(), origin=bucket, remote=True)
    evict(local, before=local.newest - RESTORED_S)
    with ThreadPoolExecutor(PARALLEL_REQUESTS, "restore") as pool:
        list(pool.map(download, local.paths(evicted=False)))
    for path, content in published.owner.files.items():
        if state_files.belongs(path):
            _write(folder, path, content)
    _write(folder, manifest.NAME, manifest.encode(replace(local, remote=False)))


def _write(folder: Path, path: str, content: bytes) -> None:
    if not (folder / path).resolve().is_relative_to(folder.resolve()):
        raise UserError(f"the bucket's {manifest.NAME} is damaged: it lists {path}")
    disk.make_folder((folder / path).parent)
    disk.write_atomically(folder / path, content)
