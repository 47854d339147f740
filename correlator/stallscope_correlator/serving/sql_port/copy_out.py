"""Parses `COPY ... TO STDOUT`, by which psql's `\\copy`, connectorx and ADBC read results."""

import re

from msgspec.structs import replace

from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState
from stallscope_correlator.serving.sql_port.worker_messages import CopyFormat, Request

_COPY = re.compile(
    r"""COPY\b\s*+(?: \((?P<query>.*)\) | (?P<view>[\w."]++) \s*+ (?:\((?P<columns>[^()]*+)\))? )
    \s*+ TO\s++STDOUT\b (?P<options>.*)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_WORD = re.compile(r"""E?'(?:[^']|'')*'|\w+|[^\s(),"]""", re.IGNORECASE)
_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
_STYLES = ("text", "csv", "binary")
_LONGEST_OPTIONS = 1000


def is_copy(sql: str) -> bool:
    """Any other COPY goes to a worker as it is, and is refused there."""
    return bool(_COPY.fullmatch(sql))


def as_query(request: Request) -> Request:
    """A COPY becomes its query, which is checked like any other."""
    if not (copy := _COPY.fullmatch(request.sql)):
        return request
    query = copy["query"] or f"SELECT {copy['columns'] or '*'} FROM {copy['view']}"
    return replace(request, sql=query.strip(), copy=_format(copy["options"]))


def _format(options: str) -> CopyFormat:
    """It takes both `(FORMAT csv, HEADER)` and the older `CSV HEADER`."""
    if len(options) > _LONGEST_OPTIONS:
        raise SqlError(SqlState.LIMIT_EXCEEDED, f"the options of COPY may have at most {_LONGEST_OPTIONS:,} characters")
    words = [word for word in reversed(_WORD.findall(options)) if word.lower() not in ("with", "as", "format")]
    style, header, given = "text", False, {}
    while words:
        if (word := words.pop().strip("'").lower()) in _STYLES:
            style = word
        elif word == "header":
            header = _TRUTHS[words.pop().lower()] if words and words[-1].lower() in _TRUTHS else True
        elif word in ("delimiter", "null", "encoding") and words and words[-1].endswith("'"):
            given[word] = _unquoted(words.pop())
        else:
            raise SqlError(
                SqlState.NOT_SUPPORTED, f"COPY takes FORMAT, HEADER, DELIMITER and NULL here, not {word[:40]!r}"
            )
    delimiter = given.get("delimiter", "," if style == "csv" else "\t")
    if len(delimiter) != 1 or delimiter in '"\\\r\n' or delimiter.isalnum():
        raise SqlError(SqlState.BAD_PARAMETER, "the delimiter of COPY must be one tab, space or punctuation mark")
    if given.get("encoding", "utf8").lower().replace("-", "") != "utf8":
        raise SqlError(SqlState.NOT_SUPPORTED, "COPY writes only UTF-8 here")
    return CopyFormat(style, header, delimiter, given.get("null", "" if style == "csv" else r"\N"))


def _unquoted(literal: str) -> str:
    content = literal[literal.index("'") + 1 : -1].replace("''", "'")
    return content if literal[0] == "'" else content.replace(r"\t", "\t").replace("\\\\", "\\")
