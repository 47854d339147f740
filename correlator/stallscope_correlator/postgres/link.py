"""What the correlator and a worker say to each other: MessagePack after a four-byte length.

A `Request` is answered by `Columns`, any number of `Rows` and `Done`, or at any point by `Failed`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from stallscope_correlator.postgres.errors import State


class Setup(msgspec.Struct, frozen=True):
    """A worker's one argument."""

    tables: str
    scratch: str
    threads: int
    memory_mb: int
    timeout_s: float
    max_rows: int


class Column(NamedTuple):
    name: str
    oid: int


class Parameter(NamedTuple):
    oid: int
    binary: bool = False
    value: bytes | None = None


class Request(msgspec.Struct, frozen=True, tag=True):
    sql: str
    parameters: Sequence[Parameter] = ()
    formats: Sequence[int] = ()
    promised: Sequence[Column] | None = None
    """The columns that the client was told to expect, before it gave its parameters."""
    describe_only: bool = False


class Published(msgspec.Struct, frozen=True, tag=True):
    """The data has changed. A worker may not read the folder that holds the manifest, so it is sent."""

    manifest: msgspec.Raw


class Interrupt(msgspec.Struct, frozen=True, tag=True):
    pass


class Columns(msgspec.Struct, frozen=True, tag=True):
    columns: list[Column]


class Rows(msgspec.Struct, frozen=True, tag=True):
    count: int
    messages: bytes
    """Ready for the client, so that the ingesting process never touches a value."""


class Done(msgspec.Struct, frozen=True, tag=True):
    pass


class Failed(msgspec.Struct, frozen=True, tag=True):
    state: State
    message: str


Order = Request | Published | Interrupt
Reply = Columns | Rows | Done | Failed


def frame(message: Order | Reply) -> bytes:
    content = msgspec.msgpack.encode(message)
    return len(content).to_bytes(4) + content


def is_binary(formats: Sequence[int], index: int) -> bool:
    """A client gives no format for all text, one for all values, or one for each."""
    return any(formats if len(formats) == 1 else formats[index : index + 1])
