"""Encodes a result's values in PostgreSQL's text or binary form."""

import struct
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta

from stallscope_correlator.serving.sql_port import oids

Encoder = Callable[[str], bytes]

OIDS = {
    "boolean": oids.BOOL,
    **dict.fromkeys(("tinyint", "utinyint", "smallint"), oids.INT2),
    **dict.fromkeys(("usmallint", "integer"), oids.INT4),
    **dict.fromkeys(("uinteger", "bigint"), oids.INT8),
    **dict.fromkeys(("ubigint", "hugeint", "uhugeint", "decimal"), oids.NUMERIC),
    "float": oids.FLOAT4,
    "double": oids.FLOAT8,
    "date": oids.DATE,
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), oids.TIMESTAMP),
    "timestamp with time zone": oids.TIMESTAMPTZ,
}
"""By the id of DuckDB's type. All else is text."""

_NOT_FINITE = {"nan": b"NaN", "-nan": b"NaN", "inf": b"Infinity", "-inf": b"-Infinity"}
_TO_THE_MICROSECOND = len("2000-01-01 00:00:00.000000")
_NULL = (-1).to_bytes(4, signed=True)


def encoder(oid: int, binary: bool) -> Encoder:
    return (_BINARY if binary else _TEXT).get(oid, str.encode)


def data_row(encoders: Sequence[Encoder], values: Sequence[str | None]) -> bytes:
    cells = [
        _NULL if value is None else len(content := encode(value)).to_bytes(4) + content
        for encode, value in zip(encoders, values, strict=True)
    ]
    body = b"".join(cells)
    return struct.pack("!ciH", b"D", len(body) + 6, len(cells)) + body


def _packer(layout: struct.Struct, number: Callable[[str], float]) -> Encoder:
    return lambda text: layout.pack(number(text))


def _moment(size: int, since_epoch: Callable[[str], int]) -> Encoder:
    ends = {"infinity": 2 ** (8 * size - 1) - 1, "-infinity": -(2 ** (8 * size - 1))}
    return lambda text: (ends.get(text) or since_epoch(text)).to_bytes(size, signed=True)


def _days(text: str) -> int:
    return (date.fromisoformat(text) - oids.EPOCH.date()).days


def _microseconds(text: str) -> int:
    return (datetime.fromisoformat(text).replace(tzinfo=UTC) - oids.EPOCH) // timedelta(microseconds=1)


def _numeric(text: str) -> bytes:
    whole, _, fraction = text.removeprefix("-").partition(".")
    whole = "0" * (-len(whole) % 4) + whole
    decimals = whole + fraction + "0" * (-len(fraction) % 4)
    digits = [int(decimals[at : at + 4]) for at in range(0, len(decimals), 4)]
    weight = len(whole) // 4 - 1
    while digits and not digits[0]:
        digits, weight = digits[1:], weight - 1
    head = oids.NUMERIC_HEAD.pack(len(digits), weight if digits else 0, oids.NEGATIVE * (text[0] == "-"), len(fraction))
    return head + struct.pack(f"!{len(digits)}H", *digits)


_TEXT: dict[int, Encoder] = {
    oids.BOOL: lambda text: text[0].encode(),
    oids.TIMESTAMP: lambda text: text[:_TO_THE_MICROSECOND].encode(),
    **dict.fromkeys(oids.FLOATS, lambda text: _NOT_FINITE.get(text) or text.encode()),
}
_BINARY: dict[int, Encoder] = {
    oids.BOOL: lambda text: bytes([text == "true"]),
    oids.NUMERIC: _numeric,
    oids.DATE: _moment(4, _days),
    oids.TIMESTAMP: _moment(8, _microseconds),
    oids.TIMESTAMPTZ: _moment(8, _microseconds),
    **{oid: _packer(layout, int) for oid, layout in oids.INTEGERS.items()},
    **{oid: _packer(layout, float) for oid, layout in oids.FLOATS.items()},
}
