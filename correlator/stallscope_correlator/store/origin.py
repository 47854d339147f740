"""Where files are when they are not on this machine's disk. These hold no secret, and may be sent anywhere."""

import hashlib
import os
import threading
from typing import TYPE_CHECKING

import msgspec

from stallscope_collector.errors import UserError

if TYPE_CHECKING:
    from stallscope_correlator.store.s3 import Objects

RELAYED = "relayed"
_one_at_a_time = threading.Lock()


class BucketError(UserError):
    """The store cannot be reached, or refuses."""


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
            from stallscope_correlator.store.s3 import Objects
        except ModuleNotFoundError as error:
            raise UserError(f"{self.url} needs the package {error.name}: pip install 'stallscope[s3]'") from None
        return Objects(self)

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes:
        return self.objects().get(path, span).content


class Relay(msgspec.Struct, frozen=True, tag=True):
    """An open socket to a process that reads the bucket for one that may hold no keys. `bucket.relay` answers."""

    descriptor: int

    @property
    def scheme(self) -> str:
        return RELAYED

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes:
        with _one_at_a_time, os.fdopen(self.descriptor, "rb", closefd=False) as replies:
            os.write(self.descriptor, msgspec.json.encode((path, span)) + b"\n")
            size, failure = msgspec.json.decode(replies.readline(), type=tuple[int, str])
            if failure:
                raise BucketError(failure)
            return replies.read(size)


Origin = Bucket | Relay
