"""Emulates PostgreSQL's system catalogue, so that drivers and BI tools can list the views and their columns."""

import re

import polars as pl

from stallscope_correlator.serving.sql_port import columns, oids, statements
from stallscope_correlator.serving.sql_port.fixed_answers import SETTINGS
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection
from stallscope_correlator.store.query import listing
from stallscope_correlator.store.query.catalogue import public_views

_TYPES = [
    (oids.BOOL, "bool", "boolean", 1),
    (oids.INT2, "int2", "smallint", 2),
    (oids.INT4, "int4", "integer", 4),
    (oids.INT8, "int8", "bigint", 8),
    (oids.FLOAT4, "float4", "real", 4),
    (oids.FLOAT8, "float8", "double precision", 8),
    (oids.NUMERIC, "numeric", "numeric", -1),
    (oids.TEXT, "text", "text", -1),
    (oids.VARCHAR, "varchar", "character varying", -1),
    (oids.DATE, "date", "date", 4),
    (oids.TIMESTAMP, "timestamp", "timestamp without time zone", 8),
    (oids.TIMESTAMPTZ, "timestamptz", "timestamp with time zone", 8),
]
_OWN_NAMES = set(re.findall(r"\bpg_\w+", database.sql_file(__package__, "pg_catalog")))
_ASKS = re.compile(rf"\b(pg_catalog|information_schema|{'|'.join(_OWN_NAMES)})\b", re.IGNORECASE)
_TEXT = r"E?'(?:[^']|'')*'"
_REWRITES = {
    r"\bpg_catalog\.|\binformation_schema\.(?=_pg_)": "",
    r"\binformation_schema\.(schemata|tables|columns)\b": r"pg_information_\1",
    # psql's \d NAME also finds a view outside the main schema, as a query would.
    rf"(relname OPERATOR\(~\) {_TEXT}(?: COLLATE default)?\s+AND) pg_table_is_visible\(c\.oid\)": r"\1 true",
    r"OPERATOR\(~\)": "~",
    r" COLLATE default\b": "",
    # PostgreSQL's ~ finds a pattern anywhere, and DuckDB's must match the whole text.
    r"(?<!~)~\s*(E?)'((?:[^']|'')*)'": r"~ \1'.*(?:\2).*'",
    rf"({_TEXT}|\$\d+)::regclass\b": r"to_regclass(\1)",
    rf"CAST\(({_TEXT}|\$\d+) AS regclass\)": r"to_regclass(\1)",
    r"\b(typreceive|typsend) != 0": "true",
    r"\bjson_build_object\(": "json_object(",
    r"\bcurrent_setting\(": "pg_setting(",
    r"\bcurrent_database\(\)": "'stallscope'",
}
LONGEST_QUERY = 20_000


def is_asked_by(sql: str) -> bool:
    return len(sql) <= LONGEST_QUERY and bool(_ASKS.search(statements.bare(sql)))


def rewritten(sql: str) -> str:
    """A query of the catalogue, without the PostgreSQL syntax that DuckDB lacks or reads differently."""
    for pattern, replacement in _REWRITES.items():
        sql = re.sub(pattern, replacement, sql, flags=re.IGNORECASE)
    return sql


def without_own_names(sql: str) -> str:
    """For finding the views that it needs. Any name that begins with `pg_` would have them all created again."""
    return re.sub(r"(?i)\bpg_\w+", "", sql)


def create(connection: Connection) -> None:
    """Every view must exist. Their columns never change, so once is enough."""
    found = connection.execute(
        """SELECT table_name, column_name, column_index, data_type FROM duckdb_columns()
        WHERE database_name = current_database() AND schema_name = 'main' AND list_contains(?, table_name)""",
        [public_views()],
    ).fetchall()
    types = {kind: columns.OIDS.get(connection.sqltype(kind).id, oids.TEXT) for kind in {row[3] for row in found}}
    rows = [
        (listing.schema_of(view), view, listing.MAIN_VIEWS.get(view), name, position, types[kind])
        for view, name, position, kind in found
    ]
    names = ["schema", "view", "description", "name", "position", "type_oid"]
    _store(connection, "pg_listed_columns", pl.DataFrame(rows, names, orient="row", infer_schema_length=None))
    _store(connection, "pg_listed_types", pl.DataFrame(_TYPES, ["oid", "typname", "sql_name", "typlen"], orient="row"))
    _store(connection, "pg_settings", pl.DataFrame([*SETTINGS.items()], ["name", "setting"], orient="row"))
    connection.execute(database.sql_file(__package__, "pg_catalog"))


def _store(connection: Connection, table: str, rows: pl.DataFrame) -> None:
    database.register(connection, "pg_rows", rows)
    connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM pg_rows")
    connection.unregister("pg_rows")
