"""A read-only fsspec file system through which DuckDB reads Parquet files from a bucket."""

import threading
from datetime import UTC, datetime
from typing import Any

import duckdb
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from stallscope_correlator.store.bucket_errors import BucketError, failed_reads
from stallscope_correlator.store.origin import SMALL_FILE_BYTES, Origin

_registering = threading.Lock()


def register(connection: duckdb.DuckDBPyConnection, origin: Origin) -> None:
    with _registering:  # Cursors share their file systems.
        if not connection.filesystem_is_registered(origin.scheme):
            connection.register_filesystem(_Files(origin))


class _Files(AbstractFileSystem):  # type: ignore[misc]
    cachable = False

    def __init__(self, origin: Origin) -> None:
        super().__init__()
        self.protocol = origin.scheme
        self.origin = origin

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.rpartition("://")[2]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        return {"name": name, "size": int(name.split("/")[1]), "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "_File":
        if mode != "rb":
            raise PermissionError("a query cannot write to the bucket")
        is_small = self.size(path) <= SMALL_FILE_BYTES
        return _File(self, path, block_size=SMALL_FILE_BYTES, cache_type="all" if is_small else "readahead")


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        end = min(end, self.size)
        try:
            content: bytes = self.fs.origin.read(self.path.split("/", 2)[2], (start, end)) if start < end else b""
        except (BucketError, FileNotFoundError) as error:
            failed_reads.append(str(error))
            raise
        return content
