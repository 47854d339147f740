"""Decides from DuckDB's own parse tree whether a statement only reads.

No setting makes DuckDB read-only, and a statement's type says too little: `WITH x AS (COPY ...) SELECT` writes.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState
from stallscope_correlator.store import query
from stallscope_correlator.store.database import Connection, sql_files
from stallscope_correlator.store.query.generated import GENERATED

_QUERY_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_TABLE_FUNCTIONS = {"generate_series", "json_each", "json_tree", "pg_timezone_names", "range", "unnest"}
MACROS = {*GENERATED, *sql_files(query.__name__, "macros")}
_NOT_PURE = {"json_serialize_plan", "nextval", "setseed", "setval", "write_log"}
"""Functions that bind SQL of their own, or leave something behind for the next user."""
_READ_ONLY = "this port is read-only: it runs SELECT, DESCRIBE, SUMMARIZE and SHOW, and PIVOT only with an IN list"

Node = dict[str, Any]


def check(connection: Connection, sql: str) -> None:
    for node in _nodes(_parse(connection, sql)):
        kind = node.get("type")
        if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERY_NODES:
            raise SqlError(SqlState.READ_ONLY, _READ_ONLY)
        if kind == "TABLE_FUNCTION" and (name := _function(node["function"])) not in _TABLE_FUNCTIONS | MACROS:
            raise SqlError(SqlState.FORBIDDEN, f"{name}() is not among the table functions of this port")
        if _function(node) in _NOT_PURE:
            raise SqlError(SqlState.FORBIDDEN, f"{_function(node)}() is not allowed on this port")
        if "/" in node.get("table_name", ""):
            raise SqlError(SqlState.FORBIDDEN, "this port reads views, not files. SHOW TABLES lists them")


def _parse(connection: Connection, sql: str) -> Node:
    [(text,)] = connection.execute("SELECT json_serialize_sql(?, skip_null := true)", [sql]).fetchall()
    try:
        tree: Node = msgspec.json.decode(text)
    except RecursionError:
        raise SqlError(SqlState.TOO_COMPLEX, "the query is nested too deeply") from None
    if tree["error"] and tree["error_type"] == "not implemented":
        raise SqlError(SqlState.READ_ONLY, _READ_ONLY)
    if tree["error"]:
        raise SqlError(SqlState.SYNTAX, tree["error_message"])
    if len(tree["statements"]) != 1:
        raise SqlError(SqlState.SYNTAX, "expected one statement")
    return tree


def _nodes(tree: Node) -> Iterator[Node]:
    unseen: list[object] = [tree]
    while unseen:
        if isinstance(item := unseen.pop(), dict):
            yield item
            unseen.extend(item.values())
        elif isinstance(item, list):
            unseen.extend(item)


def _function(node: Node) -> str:
    return str(node.get("function_name", "")).lower()
