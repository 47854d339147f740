"""The task: analyse a stretch of time from a given state, in the steps that a correlator takes."""

import uuid
from collections import defaultdict

import msgspec
import polars as pl

from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.runner import settle_once
from stallscope_correlator.analysis.reanalysis import states
from stallscope_correlator.analysis.reanalysis.states import ChunkRequest
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.staging import StagingArea
from stallscope_correlator.store.writer import Change


class Chunk(msgspec.Struct, frozen=True):
    order: ChunkRequest
    end: str
    """The state that it ends in."""
    files: list[DataFile]


def analyse(snapshot: Snapshot, area: StagingArea, startup_grace_s: int, order: ChunkRequest) -> Chunk:
    state, analysis, found = states.staged(area, order.start), Analysis(startup_grace_s), _InMemory(snapshot)
    while settle_once(found, snapshot, analysis, state, order.last):
        pass
    files = [area.put_rows(uuid.uuid4().hex, table, pl.concat(frames)) for table, frames in found.frames.items()]
    return Chunk(order, states.stage(area, state), files)


class _InMemory(Change):
    """So that a piece has one file for each table, however many steps it takes."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.folder, snapshot.manifest.draft())
        self.frames = defaultdict[str, list[pl.DataFrame]](list)

    def append(self, table: str, rows: pl.DataFrame) -> None:
        self.frames[table].append(conform(table, rows))

    def save_state(self, until: int, state: bytes) -> None:
        """Only the last is wanted."""
