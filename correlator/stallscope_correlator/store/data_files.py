"""The manifest's entries: `DataFile` for one Parquet file, and `Index` for a file that lists many old ones."""

import math
from collections.abc import Sequence
from typing import Literal

import msgspec

from stallscope_correlator.store import checksum

Stage = Literal["new", "rolled_up", "kept"]


class DataFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """One Parquet file."""

    path: str
    table: str
    first: int
    last: int
    """The span of its rows in Unix seconds: `time` in telemetry, `settled` in results, whole lives in records."""
    rows: int
    merges: int = 0
    times: tuple[int, int] | None = None
    """In results: the span of `time`."""
    seen: int | None = None
    """In records: the latest `seen_time`."""
    stage: Stage = "new"
    """In raw telemetry: whether its rows are rolled up, and whether an incident keeps them past retention."""
    bytes: int = 0
    checksum: int | None = None
    """The file's size and CRC-32. Formats 1 and 2 have neither."""
    evicted: bool = False
    """Whether it is in the bucket alone."""
    made_from: str | None = None
    """In `team_days`: a digest of the names of the files that it sums up."""


class Index(msgspec.Struct, frozen=True, omit_defaults=True):
    """A list of files of one table and stage. The fields that it shares with `DataFile` are totals over them."""

    path: str
    table: str
    first: int
    last: int
    rows: int
    bytes: int
    files: int
    times: tuple[int, int] | None = None
    stage: Stage = "new"
    evicted: bool = False
    unwritten: tuple[DataFile, ...] = ()
    """Its files, until the change that made it is published. It has no `path` before then."""


class _IndexFile(msgspec.Struct, rename={"files": "parts"}):
    files: tuple[DataFile, ...]


_INDEX_FILE = msgspec.json.Decoder(_IndexFile | tuple[DataFile, ...])


def encode_index(files: Sequence[DataFile]) -> bytes:
    return checksum.encode(_IndexFile(tuple(files)))


def decode_index(content: bytes) -> tuple[DataFile, ...]:
    """Raises `ValueError` if it is damaged. The first indexes were bare lists."""
    checksum.check(content)
    found: _IndexFile | tuple[DataFile, ...] = _INDEX_FILE.decode(content)
    return found.files if isinstance(found, _IndexFile) else found


def index_of(files: Sequence[DataFile]) -> Index:
    like, spans = files[0], [file.times for file in files if file.times]
    return Index(
        path="",
        table=like.table,
        first=min(file.first for file in files),
        last=max(file.last for file in files),
        rows=sum(file.rows for file in files),
        bytes=sum(file.bytes for file in files),
        files=len(files),
        times=(min(span[0] for span in spans), max(span[1] for span in spans)) if len(spans) == len(files) else None,
        stage=like.stage,
        evicted=like.evicted,
        unwritten=tuple(files),
    )


def overlaps(listed: DataFile | Index, first: float = -math.inf, last: float = math.inf) -> bool:
    return listed.last >= first and listed.first <= last
