"""A store that a task may change as if it owned it. New files go to a staging area, and nothing is published."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from stallscope_correlator.store.data_files import Stage
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.staging import StagingArea
from stallscope_correlator.store.writer import Change, Store


class StagedChange(Change):
    def __init__(self, snapshot: Snapshot, area: StagingArea) -> None:
        super().__init__(snapshot.folder, snapshot.manifest.draft())
        self._area = area

    def add_rows(self, table: str, frame: pl.DataFrame, merges: int = 0, stage: Stage = "new") -> None:
        if not frame.is_empty():
            self.manifest.files.append(self._area.put_rows(uuid.uuid4().hex, table, frame, merges, stage))


class StagedStore(Store):
    def __init__(self, snapshot: Snapshot, area: StagingArea) -> None:
        self.folder = snapshot.folder
        self.manifest: Manifest = snapshot.manifest
        self._area = area

    @contextmanager
    def change(self) -> Iterator[Change]:
        yield (change := StagedChange(self.snapshot(), self._area))
        self.manifest = change.manifest
