"""Decodes bound parameters from PostgreSQL's text or binary form. They never become part of the SQL."""

import re
import struct
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from uuid import UUID

from stallscope_correlator.serving.sql_port import oids, statements
from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState
from stallscope_correlator.serving.sql_port.protocol import MessageBody
from stallscope_correlator.serving.sql_port.worker_messages import Parameter

MOST_PARAMETERS = 10_000
_CASTS = {
    **dict.fromkeys(("bool", "boolean"), oids.BOOL),
    **dict.fromkeys(("int", "int4", "integer"), oids.INT4),
    **dict.fromkeys(("int8", "bigint"), oids.INT8),
    **dict.fromkeys(("float8", "double"), oids.FLOAT8),
    **dict.fromkeys(("numeric", "decimal"), oids.NUMERIC),
    "date": oids.DATE,
    "timestamp": oids.TIMESTAMP,
    "timestamptz": oids.TIMESTAMPTZ,
    "interval": oids.INTERVAL,
}
_USE = re.compile(r"\$(?P<number>[0-9]{1,5})(?:::(?P<cast>\w+)(?P<list>\[)?)?")
_TAKES_A_LIST = re.compile(r"\b(any|all|unnest)\s*\(\s*$")
_ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|([^,\s][^,]*)', re.DOTALL)


def types(sql: str, declared: Sequence[int]) -> list[int]:
    """The type of each `$n`. DuckDB does not infer them, so an open one follows its cast or `ANY`, or else is text."""
    known = {number: oid for number, oid in enumerate(declared, start=1) if oid not in (0, oids.UNKNOWN)}
    count = len(declared)
    for use in islice(_USE.finditer(statements.bare(sql).lower()), 2 * MOST_PARAMETERS):
        count = max(count, number := int(use["number"]))
        if hint := _hint(use):
            known.setdefault(number, hint)
    if count > MOST_PARAMETERS:
        raise SqlError(SqlState.LIMIT_EXCEEDED, f"a statement may have at most {MOST_PARAMETERS:,} parameters")
    return [known.get(number, oids.TEXT) for number in range(1, count + 1)]


def _hint(use: re.Match[str]) -> int | None:
    cast = _CASTS.get(use["cast"])
    if use["list"] or _TAKES_A_LIST.search(use.string, max(0, use.start() - 16), use.start()):
        return next((array for array, item in oids.ITEM_OF_ARRAY.items() if item == cast), oids.TEXT_ARRAY)
    return cast


def values(given: Sequence[Parameter]) -> list[object]:
    decoded: list[object] = []
    for number, (oid, binary, content) in enumerate(given, start=1):
        try:
            decoded.append(_from_binary(oid, content) if binary else _from_text(oid, _text(content)))
        except (ValueError, ArithmeticError, struct.error) as error:
            raise SqlError(SqlState.BAD_PARAMETER, f"parameter ${number}: {error}") from None
    return decoded


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode()


def _from_text(oid: int, text: str | None) -> object:
    if text is None or oid not in oids.ITEM_OF_ARRAY:
        return None if text is None else _TEXT.get(oid, str)(text)
    if not (text.startswith("{") and text.endswith("}")) or text.startswith("{{"):
        raise ValueError("expected an array of one dimension")
    return [_from_text(oids.ITEM_OF_ARRAY[oid], _array_item(item)) for item in _ARRAY_ITEM.finditer(text[1:-1])]


def _array_item(item: re.Match[str]) -> str | None:
    if item[2] is None:
        return re.sub(r"(?s)\\(.)", r"\1", item[1])
    return None if item[2].upper() == "NULL" else item[2].rstrip()


def _from_binary(oid: int, content: bytes | None) -> object:
    if content is None:
        return None
    if oid in oids.ITEM_OF_ARRAY:
        return _binary_array(MessageBody(content))
    if layout := (oids.INTEGERS | oids.FLOATS).get(oid):
        return layout.unpack(content)[0]
    if oid not in _BINARY:
        raise ValueError(f"send type {oid} as text")
    return _BINARY[oid](content)


def _binary_array(fields: MessageBody) -> list[object]:
    dimensions, _, oid = fields.int32(), fields.int32(), fields.int32()
    if dimensions > 1 or oid in oids.ITEM_OF_ARRAY:
        raise ValueError("expected an array of one dimension")
    length, _ = (fields.int32(), fields.int32()) if dimensions else (0, 0)
    return [_from_binary(oid, fields.value()) for _ in range(length)]


def _moment(content: bytes) -> datetime:
    return oids.EPOCH + timedelta(microseconds=struct.unpack("!q", content)[0])


def _interval(content: bytes) -> timedelta:
    microseconds, days, months = struct.unpack("!qii", content)
    if months:
        raise ValueError("send an interval of months as text")
    return timedelta(days=days, microseconds=microseconds)


def _numeric(content: bytes) -> Decimal:
    count, weight, sign, places = oids.NUMERIC_HEAD.unpack_from(content)
    if sign not in (0, oids.NEGATIVE):
        raise ValueError("a decimal must be finite")
    digits = "".join(f"{each:04}" for each in struct.unpack_from(f"!{count}H", content, oids.NUMERIC_HEAD.size))
    return Decimal(format(Decimal(f"{'-' * bool(sign)}0{digits}e{4 * (weight + 1 - count)}"), f".{places}f"))


def _truth(text: str) -> bool:
    if (word := text.lower()) not in ("t", "true", "1", "f", "false", "0"):
        raise ValueError("expected true or false")
    return word[0] in "t1"


_TEXT: dict[int, Callable[[str], object]] = {
    oids.BOOL: _truth,
    oids.NUMERIC: Decimal,
    oids.DATE: lambda text: date.fromisoformat(text.split(" ")[0]),  # JDBC adds a zone.
    oids.TIMESTAMP: lambda text: datetime.fromisoformat(text).replace(tzinfo=None),
    oids.TIMESTAMPTZ: datetime.fromisoformat,
    **dict.fromkeys(oids.INTEGERS, int),
    **dict.fromkeys(oids.FLOATS, float),
}
_BINARY: dict[int, Callable[[bytes], object]] = {
    oids.BOOL: any,
    oids.TEXT: bytes.decode,
    oids.VARCHAR: bytes.decode,
    oids.NUMERIC: _numeric,
    oids.DATE: lambda content: oids.EPOCH.date() + timedelta(days=struct.unpack("!i", content)[0]),
    oids.TIMESTAMP: lambda content: _moment(content).replace(tzinfo=None),
    oids.TIMESTAMPTZ: _moment,
    oids.INTERVAL: _interval,
    oids.UUID: lambda content: str(UUID(bytes=content)),
}
_EXAMPLES: dict[int, object] = {
    oids.BOOL: True,
    oids.NUMERIC: Decimal(1),
    oids.DATE: oids.EPOCH.date(),
    oids.TIMESTAMP: oids.EPOCH.replace(tzinfo=None),
    oids.TIMESTAMPTZ: oids.EPOCH,
    oids.INTERVAL: timedelta(seconds=1),
    **dict.fromkeys(oids.INTEGERS, 1),
    **dict.fromkeys(oids.FLOATS, 1.0),
}


def examples(given: Sequence[Parameter]) -> list[object]:
    """Values of the right types, with which a statement can be described before it has its own."""
    return [_EXAMPLES.get(each.oid) for each in given]
