"""Reads the bucket for a SQL worker. The worker runs users' queries, so it gets no keys and can read only tables."""

import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import msgspec

from stallscope_correlator.common.settings.bucket import FOLDER_NAME
from stallscope_correlator.store.bucket_errors import BucketError
from stallscope_correlator.store.manifest import TABLES
from stallscope_correlator.store.origin import SMALL_FILE_BYTES, Bucket, BucketProxy, Origin

_ALLOWED = re.compile(rf"({FOLDER_NAME}/)?{TABLES}/\w+/[\w-]+\.(parquet|index)", re.ASCII)
_LONGEST_REQUEST = 2048
_REQUESTS = msgspec.json.Decoder(tuple[str, tuple[int, int] | None])


@contextmanager
def serve_proxy(origin: Origin | None) -> Iterator[BucketProxy | None]:
    """Within the context, start a process that inherits the socket. It is served until that process ends."""
    if not isinstance(origin, Bucket):
        yield None
        return
    ours, theirs = socket.socketpair()
    threading.Thread(target=_serve, args=(ours, origin), name="bucket-proxy", daemon=True).start()
    with theirs:
        yield BucketProxy(theirs.fileno())


def _serve(link: socket.socket, bucket: Bucket) -> None:
    with suppress(ConnectionError, msgspec.DecodeError), link, link.makefile("rb") as requests:
        while request := requests.readline(_LONGEST_REQUEST):
            content, failure = _answer(bucket, *_REQUESTS.decode(request))
            link.sendall(msgspec.json.encode((len(content), failure)) + b"\n")
            link.sendall(content)


def _answer(bucket: Bucket, path: str, span: tuple[int, int] | None) -> tuple[bytes, str]:
    if not _ALLOWED.fullmatch(path):
        return b"", "only the files of tables can be read"
    try:
        return _start_of(bucket, path, span) if span and span[1] <= SMALL_FILE_BYTES else bucket.read(path, span), ""
    except (BucketError, FileNotFoundError) as error:
        return b"", str(error)


@lru_cache(maxsize=512)
def _start_of(bucket: Bucket, path: str, span: tuple[int, int]) -> bytes:
    """The newest files are small, and every panel of a dashboard reads them."""
    return bucket.read(path, span)
