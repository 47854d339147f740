"""The messages between the correlator and a worker: MessagePack after a four-byte length.

A `Request` is answered by `ResultColumns`, any number of `ResultRows` and `Done`, or at any point by `Failed`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from stallscope_correlator.serving.sql_port.errors import SqlState


class WorkerSetup(msgspec.Struct, frozen=True):
    """A worker's one argument."""

    tables: str
    scratch: str
    threads: int
    memory_mb: int
    timeout_s: float
    max_rows: int
    shown_settings: str = "{}"


class ResultColumn(NamedTuple):
    name: str
    oid: int


class Parameter(NamedTuple):
    oid: int
    binary: bool = False
    value: bytes | None = None


class CopyFormat(NamedTuple):
    style: str
    """`text`, `csv` or `binary`."""
    header: bool
    delimiter: str
    null: str


class Request(msgspec.Struct, frozen=True, tag=True):
    sql: str
    parameters: Sequence[Parameter] = ()
    formats: Sequence[int] = ()
    described_columns: Sequence[ResultColumn] | None = None
    """The columns that the client was told to expect, before it gave its parameters."""
    describe_only: bool = False
    copy: CopyFormat | None = None
    """Set if the rows are for `COPY ... TO STDOUT`."""


class ManifestUpdate(msgspec.Struct, frozen=True, tag=True):
    """The data has changed. A worker may not read the folder that holds the manifest, so it is sent."""

    manifest: msgspec.Raw


class Interrupt(msgspec.Struct, frozen=True, tag=True):
    pass


class ResultColumns(msgspec.Struct, frozen=True, tag=True):
    columns: list[ResultColumn]


class ResultRows(msgspec.Struct, frozen=True, tag=True):
    count: int
    messages: bytes
    """Ready for the client, so that the ingesting process never touches a value."""


class Done(msgspec.Struct, frozen=True, tag=True):
    pass


class Failed(msgspec.Struct, frozen=True, tag=True):
    state: SqlState
    message: str


ToWorker = Request | ManifestUpdate | Interrupt
Reply = ResultColumns | ResultRows | Done | Failed


def frame(message: ToWorker | Reply) -> bytes:
    content = msgspec.msgpack.encode(message)
    return len(content).to_bytes(4) + content


def is_binary(formats: Sequence[int], index: int) -> bool:
    """A client gives no format for all text, one for all values, or one for each."""
    return any(formats if len(formats) == 1 else formats[index : index + 1])
