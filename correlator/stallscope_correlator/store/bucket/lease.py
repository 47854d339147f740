"""Lets only one correlator write to a prefix: the manifest names its owner, and every put of it is conditional."""

import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.store import checksum, manifest, state_files
from stallscope_correlator.store.bucket_errors import BucketError, ConflictError
from stallscope_correlator.store.manifest import NAME, VERSION, Manifest
from stallscope_correlator.store.origin import Bucket

TOKENS = "bucket.json"


class NotOwnerError(UserError):
    """Trying again will not help."""


class LeaseOwner(msgspec.Struct, frozen=True):
    token: str
    """New at each start."""
    host: str
    beat: int
    """A heartbeat counter. It changes with each put, which shows a replacement that the owner is running."""
    stopped: bool
    files: dict[str, bytes]
    """The state files, as they were when this manifest was current."""


class PublishedManifest(NamedTuple):
    manifest: Manifest
    owner: LeaseOwner
    version: str


class _Owned(msgspec.Struct):
    owner: LeaseOwner


class _Tokens(state_files.StateFile, frozen=True):
    tokens: list[str]
    """Those that the bucket may hold if this directory was the last to write there."""


def fetch(bucket: Bucket) -> PublishedManifest | None:
    try:
        return decode(*bucket.objects().get(NAME), bucket.url)
    except FileNotFoundError:
        return None


def decode(content: bytes, version: str, url: str) -> PublishedManifest:
    try:
        return PublishedManifest(
            manifest.decode(content, url), msgspec.json.decode(content, type=_Owned).owner, version
        )
    except msgspec.ValidationError:
        raise NotOwnerError(f"{url} holds a {NAME} that no correlator put there: choose another url") from None


class Lease:
    """Its methods block, and may be called from any thread."""

    def __init__(self, bucket: Bucket, folder: Path) -> None:
        self.bucket = bucket
        self.held: PublishedManifest | None = None
        """What the bucket held when it last answered."""
        self.renewed_at = time.monotonic()
        self._path = folder / TOKENS
        self._token = uuid.uuid4().hex
        earlier = state_files.read(self._path, _Tokens, "this directory can no longer show that it owns the prefix")
        self._tokens = [*(earlier.tokens if earlier else ()), self._token]
        self._is_unconfirmed = True
        self._lock = threading.RLock()

    def is_ours(self, published: PublishedManifest) -> bool:
        return published.owner.token in self._tokens

    def take(self, published: PublishedManifest | None) -> PublishedManifest:
        """Become the owner. It fails if the bucket no longer holds `published`."""
        with self._lock:
            state_files.write(self._path, _Tokens(self._tokens))
            self.held = published
            content = (published.manifest, published.owner.files) if published else (Manifest(VERSION), {})
            taken = self.put(*content)
            self._tokens = [self._token]
            state_files.write(self._path, _Tokens(self._tokens))
            return taken

    def confirm(self, local: Manifest) -> PublishedManifest:
        """Ask who the owner is, at the start and after a put that may or may not have arrived."""
        with self._lock:
            if self.held and not self._is_unconfirmed:
                return self.held
            found, place = fetch(self.bucket), f"{self._path.parent} cannot write to {self.bucket.url}"
            advice = "To carry on from the bucket here, start with an empty data directory"
            if found and not self.is_ours(found):
                raise NotOwnerError(f"{place}, which belongs to a correlator on {found.owner.host}. {advice}")
            if found and not self.held and found.manifest.changes > local.changes:
                raise NotOwnerError(f"{place}, which holds newer data. {advice}")
            if not found and any(each.evicted for each in local.files.spans()):
                raise NotOwnerError(f"{place}, which lacks the files that were moved there")
            return self.take(found)

    def renew(self, local: Manifest, stopped: bool = False) -> None:
        with self._lock:
            held = self.confirm(local)
            self.put(held.manifest, held.owner.files, stopped)

    def put(self, new: Manifest, files: dict[str, bytes], stopped: bool = False) -> PublishedManifest:
        with self._lock:
            new, before = replace(new, origin=None, folder=""), self.held
            owner = LeaseOwner(
                self._token, socket.gethostname(), before.owner.beat + 1 if before else 0, stopped, files
            )
            content = checksum.encode(msgspec.to_builtins(new) | {"owner": owner})
            self._is_unconfirmed = True
            if self.bucket.objects().quotes_etags is None:
                check_conditions(self.bucket)
            version = self.bucket.objects().replace(NAME, content, before.version if before else None)
            self.held, self._is_unconfirmed, self.renewed_at = (
                PublishedManifest(new, owner, version),
                False,
                time.monotonic(),
            )
            self.bucket.objects().outage = None
            return self.held


def check_conditions(bucket: Bucket) -> None:
    """Find the form of ETag with which conditional puts work. Some Ceph releases match only one without quotes."""
    objects, probe = bucket.objects(), f"probe-{uuid.uuid4().hex}"

    def is_put(version: str | None) -> bool:
        with suppress(ConflictError):
            return bool(objects.replace(probe, b"", version))
        return False

    found = None
    try:
        for objects.quotes_etags in (True, False):
            right = objects.put(probe, b"")
            if is_put(None) or is_put(f'"{uuid.uuid4().hex}"'):
                raise NotOwnerError(f"the store of {bucket.url} ignores conditions on puts, so two might write to it")
            if is_put(right):
                found = objects.quotes_etags
                return
        raise BucketError(f"the store of {bucket.url} refuses every put with If-Match, even with the right ETag")
    finally:
        objects.quotes_etags = found
        with suppress(BucketError):
            objects.delete([probe])
