"""Lets a task in another process read the store, and leave new files for the writer to add."""

import shutil
import uuid
import zlib
from dataclasses import dataclass

import polars as pl
from msgspec.structs import replace

from stallscope_collector import disk
from stallscope_correlator.store import manifest
from stallscope_correlator.store.data_files import DataFile, Stage
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import STAGED
from stallscope_correlator.store.origin import Bucket
from stallscope_correlator.store.writer import encoded


def portable(snapshot: Snapshot) -> Snapshot:
    """A snapshot that can be pickled. With a bucket, it is the one published there, and needs no shared disk."""
    if isinstance(bucket := snapshot.manifest.origin, Bucket) and not snapshot.manifest.remote:
        published = manifest.decode(bucket.read(manifest.NAME), bucket.url)
        return Snapshot(snapshot.folder, replace(published, origin=bucket, remote=True))
    return Snapshot(snapshot.folder.absolute(), snapshot.manifest)


@dataclass(frozen=True)
class StagingArea:
    """A folder beside the tables, for one task's files. A put is atomic, so a task may safely run twice."""

    source: Snapshot
    name: str

    def put(self, name: str, content: bytes) -> None:
        if bucket := self._bucket:
            bucket.objects().put(self._path(name), content)
        else:
            path = self.source.folder / self._path(name)
            disk.make_folder(path.parent)
            disk.write_atomically(own := path.with_name(uuid.uuid4().hex), content)
            own.replace(path)

    def put_rows(self, name: str, table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> DataFile:
        """Two runs of a task may encode the same rows differently, so the file's name has its checksum too."""
        file, content = encoded(table, frame, merges, stage)
        checksum = zlib.crc32(content)
        self.put(file_name := f"{name}-{checksum:08x}.parquet", content)
        return replace(file, path=self._path(file_name), bytes=len(content), checksum=checksum)

    def get(self, name: str) -> bytes | None:
        path, bucket = self._path(name), self._bucket
        try:
            return bucket.read(path) if bucket else (self.source.folder / path).read_bytes()
        except FileNotFoundError:
            return None

    def clear(self) -> None:
        if bucket := self._bucket:
            bucket.objects().delete(list(bucket.objects().under(f"{STAGED}/{self.name}")))
        else:
            shutil.rmtree(self.source.folder / STAGED / self.name, ignore_errors=True)

    @property
    def _bucket(self) -> Bucket | None:
        return origin if isinstance(origin := self.source.manifest.origin, Bucket) else None

    def _path(self, name: str) -> str:
        return f"{STAGED}/{self.name}/{name}"
