"""Encodes and decodes batches: what the agent spools and sends, and the correlator logs. See docs/formats.md."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import msgspec
import zstandard

from stallscope_collector.schema import LONGEST_LABEL, Name, Row
from stallscope_collector.tables import TABLES

VERSION = 1
MAGIC = b"SSB"
CONTENT_TYPE = "application/vnd.stallscope.batch"
BATCHES_PATH = "/v1/batches"
CLOCK_PATH = "/v1/clock"

LARGEST_BODY = 4 * 2**20
LARGEST_UNPACKED = 16 * 2**20
CHEAP_TO_DECODE = 2**20
MOST_ROWS = 100_000
"""In one table of a batch."""
MOST_LABELS = 500_000
"""In all of a batch. One takes three bytes on the wire, and twenty times as many when it is decoded."""
MOST_NAMES = 256
"""Of tables in a batch, and of labels or measures in a table."""
PLAUSIBLE_TIMES = range(2**32)
NULL = -(2**63)
CELL_BYTES = 8

Label = Annotated[str, msgspec.Meta(max_length=LONGEST_LABEL)]
UnixSeconds = Annotated[int, msgspec.Meta(ge=PLAUSIBLE_TIMES.start, lt=PLAUSIBLE_TIMES.stop)]
# A list states its length first, so one that is too long is refused before any memory is spent on it.
_ROWS, _NAMES = msgspec.Meta(max_length=MOST_ROWS), msgspec.Meta(max_length=MOST_NAMES)
_Times = Annotated[list[UnixSeconds], _ROWS]
_Labels = Annotated[dict[str, Annotated[list[Label | None], _ROWS]], _NAMES]
_Measures = Annotated[list[str], _NAMES]
_UnreadLabels = Annotated[dict[str, msgspec.Raw], _NAMES]
_Unread = Annotated[list[msgspec.Raw], _ROWS]


class MalformedBatchError(ValueError):
    """No correlator will ever take this batch."""


class UnsupportedBatchError(ValueError):
    """Another release of the correlator may take this batch."""


class Stamped(NamedTuple):
    time: int
    """The tick, in Unix seconds. The row describes the second that ends then."""
    row: Row


class Block(msgspec.Struct):
    """The rows of one table."""

    times: _Times
    labels: _Labels
    measures: _Measures
    cells: bytes
    """The measures, row after row, as little-endian 64-bit integers."""


class Batch(msgspec.Struct, forbid_unknown_fields=True, dict=True):
    node: Name
    boot: Name
    """Names one run of the agent. With `node` and `sequence` it tells a repeat from a new batch."""
    sequence: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    tables: Annotated[dict[str, Block], _NAMES]
    on_shared_clock: bool = True
    """False when the times are by the node's own clock, because no correlator had answered yet."""

    @cached_property
    def times(self) -> set[int]:
        """Of the rows of all its tables."""
        return set[int]().union(*[block.times for block in self.tables.values()])


class _PackedBlock(msgspec.Struct, forbid_unknown_fields=True):
    times: msgspec.Raw
    labels: msgspec.Raw
    measures: msgspec.Raw
    cells: bytes


class _PackedBatch(Batch):
    tables: Annotated[dict[str, _PackedBlock], _NAMES]  # type: ignore[assignment]


class FieldDecoders(NamedTuple):
    """Each checks and decodes one field of a block."""

    times: Callable[[bytes], _Times]
    labels: Callable[[bytes], _Labels]
    measures: Callable[[bytes], _Measures]


def _field_decoder(name: str, shape: object) -> Callable[[bytes], Any]:
    decoder = msgspec.msgpack.Decoder(shape)

    def decode_field(packed: bytes) -> Any:
        try:
            return decoder.decode(packed)
        except msgspec.ValidationError as error:
            raise MalformedBatchError(f"damaged batch: {error}, in a table's {name}") from error

    return decode_field


FIELDS = FieldDecoders(*map(_field_decoder, FieldDecoders._fields, (_Times, _Labels, _Measures)))
_PACKED_BATCH = msgspec.msgpack.Decoder(_PackedBatch)


class Receipt(msgspec.Struct):
    """The correlator's clock when a request arrived and when it was answered, in Unix seconds."""

    received: float
    replied: float


class Refusal(msgspec.Struct):
    error: str


def pack(rows: Iterable[Stamped]) -> dict[str, Block]:
    by_type: dict[type[Row], list[Stamped]] = defaultdict(list)
    for stamped in rows:
        by_type[type(stamped.row)].append(stamped)
    return {row_type.table: _pack_table(row_type, stamped) for row_type, stamped in by_type.items()}


def _pack_table(row_type: type[Row], stamped: list[Stamped]) -> Block:
    measures = [name for name, column in row_type.columns.items() if column.limits]
    labels = [name for name, column in row_type.columns.items() if not column.limits]
    values = (getattr(row, name) for _, row in stamped for name in measures)
    return Block(
        times=[time for time, _ in stamped],
        labels={name: [getattr(row, name) for _, row in stamped] for name in labels},
        measures=measures,
        cells=array("q", [NULL if value is None else value for value in values]).tobytes(),
    )


def encode(batch: Batch) -> bytes:
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    return MAGIC + bytes([VERSION]) + compressor.compress(msgspec.msgpack.encode(batch))


def unpacked_size(body: bytes) -> int:
    """What decoding will cost, known before any of it is spent."""
    if not body.startswith(MAGIC) or body == MAGIC:
        raise MalformedBatchError("not a stallscope batch")
    if (version := body[len(MAGIC)]) != VERSION:
        raise UnsupportedBatchError(f"wire version {version} is not supported: this release reads version {VERSION}")
    try:
        size = zstandard.frame_content_size(memoryview(body)[len(MAGIC) + 1 :])
    except zstandard.ZstdError as error:
        raise MalformedBatchError(f"damaged batch: {error}") from error
    if not 0 <= size <= LARGEST_UNPACKED:
        raise MalformedBatchError(f"a batch must state its unpacked size, of at most {LARGEST_UNPACKED} bytes")
    return size


def decode(body: bytes, fields: FieldDecoders = FIELDS) -> Batch:
    """Return the batch, with its checksum, sizes, tables and columns checked."""
    unpacked_size(body)
    try:
        packed = zstandard.ZstdDecompressor().decompress(body[len(MAGIC) + 1 :], allow_extra_data=False)
        batch = _PACKED_BATCH.decode(packed)
        if len(packed) > CHEAP_TO_DECODE:
            _count_labels(batch)
        tables = {table: _unpacked(table, block, fields) for table, block in batch.tables.items()}
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedBatchError(f"damaged batch: {error}") from error
    return Batch(batch.node, batch.boot, batch.sequence, tables, batch.on_shared_clock)


def _unpacked(table: str, packed: _PackedBlock, fields: FieldDecoders) -> Block:
    labels, measures = fields.labels(bytes(packed.labels)), fields.measures(bytes(packed.measures))
    block = Block(fields.times(bytes(packed.times)), labels, measures, packed.cells)
    _check_columns(table, tuple(labels), tuple(measures))
    _check_shape(table, block)
    return block


def _count_labels(batch: _PackedBatch) -> None:
    tables = (msgspec.msgpack.decode(block.labels, type=_UnreadLabels) for block in batch.tables.values())
    lengths = (len(msgspec.msgpack.decode(each, type=_Unread)) for labels in tables for each in labels.values())
    if any(so_far > MOST_LABELS for so_far in accumulate(lengths)):
        raise MalformedBatchError(f"a batch may hold at most {MOST_LABELS} labels")


@lru_cache(maxsize=1024)  # A fleet sends the same few layouts over and over.
def _check_columns(table: str, labels: tuple[str, ...], measures: tuple[str, ...]) -> None:
    msgspec.convert((table, *labels, *measures), list[Name])
    if table not in TABLES:
        raise UnsupportedBatchError(f"unknown table {table}: upgrade the correlator before its agents")
    if len(set(measures)) != len(measures):
        raise MalformedBatchError(f"table {table}: a column is named twice")
    known = TABLES[table].columns
    for name in (*labels, *measures):
        if name not in known:
            raise UnsupportedBatchError(f"unknown column {table}.{name}: upgrade the correlator before its agents")
        if name in (labels if known[name].limits else measures):
            raise MalformedBatchError(f"column {table}.{name} must hold {'integers' if known[name].limits else 'text'}")


def _check_shape(table: str, block: Block) -> None:
    if not (rows := len(block.times)):
        raise MalformedBatchError(f"table {table}: needs at least one row")
    fits = len(block.cells) == rows * len(block.measures) * CELL_BYTES
    for values in block.labels.values():
        fits &= len(values) == rows
    if not fits:
        raise MalformedBatchError(f"table {table}: not every column has {rows} rows")
