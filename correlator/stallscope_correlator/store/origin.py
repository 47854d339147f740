"""Describes remote storage: an S3 bucket, or a proxy to one. These hold no secret, so any process may get them."""

import hashlib
import os
import threading
from typing import TYPE_CHECKING

import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.store.bucket_errors import BucketError

if TYPE_CHECKING:
    from stallscope_correlator.store.s3 import Objects

PROXY_SCHEME, ROOT = "relayed", "://files/"
"""DuckDB knows a file as a scheme, the root, its size, a slash and its path. The size saves a request."""
PARALLEL_REQUESTS = 8
SMALL_FILE_BYTES = 2**18
"""A file up to this size is fetched whole."""
_proxy_lock = threading.Lock()


class Bucket(msgspec.Struct, frozen=True, omit_defaults=True, tag=True):
    """A prefix in an S3 bucket."""

    url: str
    endpoint: str | None = None
    region: str | None = None
    credentials_file: str | None = None

    @property
    def scheme(self) -> str:
        """How the names of its files begin in DuckDB."""
        return f"bucket{hashlib.sha256(repr(self).encode()).hexdigest()[:8]}"

    def objects(self) -> "Objects":
        try:
            import fsspec  # noqa: F401

            from stallscope_correlator.store.s3 import objects_of
        except ModuleNotFoundError as error:
            raise UserError(
                f"{self.url} needs the package {error.name}: install stallscope with its extra `s3`"
            ) from None
        return objects_of(
            self.url, self.endpoint, self.region, self.credentials_file, connections=4 * PARALLEL_REQUESTS
        )

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes:
        if outage := self.objects().outage:
            raise BucketError(outage)
        return self.objects().get(path, span).content


class BucketProxy(msgspec.Struct, frozen=True, tag=True):
    """An open socket to a process that reads the bucket for one that may hold no keys. `bucket.proxy` answers."""

    descriptor: int

    @property
    def scheme(self) -> str:
        return PROXY_SCHEME

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes:
        with _proxy_lock, os.fdopen(self.descriptor, "rb", closefd=False) as replies:
            os.write(self.descriptor, msgspec.json.encode((path, span)) + b"\n")
            size, failure = msgspec.json.decode(replies.readline(), type=tuple[int, str])
            if failure:
                raise BucketError(failure)
            return replies.read(size)


Origin = Bucket | BucketProxy
