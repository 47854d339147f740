"""Answers the queries with which clients ask a PostgreSQL server about itself."""

import re
from collections.abc import Callable

from stallscope_collector import __version__

REPORTED = {
    "server_version": "15.0",
    "server_encoding": "UTF8",
    "client_encoding": "UTF8",
    "DateStyle": "ISO, MDY",
    "TimeZone": "UTC",
    "integer_datetimes": "on",
    "standard_conforming_strings": "on",
}
_SETTINGS = {name.lower(): value for name, value in REPORTED.items()} | {
    "server_version_num": "150000",
    "search_path": "main",
    "time zone": "UTC",
    "transaction isolation level": "read committed",
    "transaction_isolation": "read committed",
    "transaction_read_only": "on",
}
_SETTING = "|".join(_SETTINGS)
_VIEWS = "FROM information_schema.tables WHERE table_schema = 'main' ORDER BY table_name"

_STAND_INS: dict[str, Callable[[re.Match[str]], str]] = {
    rf"show ({_SETTING})$": lambda asked: f"SELECT '{_SETTINGS[asked[1].lower()]}' AS \"{asked[1].lower()}\"",
    r"select (pg_catalog\.)?version\(\)$": lambda _: (
        f"SELECT 'PostgreSQL {REPORTED['server_version']} (stallscope {__version__}, DuckDB ' || version() || ')' "
        "AS version"
    ),
    # Grafana's query editor: the version, TimescaleDB, and the lists of schemas, tables and columns.
    r"select current_setting\('server_version_num'\)::int ?/ ?100 as version$": lambda _: (
        f"SELECT {_SETTINGS['server_version_num']} // 100 AS version"
    ),
    r"select extversion from pg_extension ": lambda _: "SELECT '' AS extversion WHERE false",
    r'select schema_name as "name" from information_schema\.schemata .*_timescaledb': lambda _: "SELECT 'main' AS name",
    r'select (?=.*quote_ident\(table_name\)).* as "table" from information_schema\.tables ': lambda _: (
        f'SELECT table_name AS "table" {_VIEWS}'
    ),
    r"""select quote_ident\(column_name\) as "column"[^']*'(?:main\.)?((?:[^']|'')*)'""": lambda asked: (
        'SELECT column_name AS "column", lower(data_type) AS "type" FROM information_schema.columns '
        f"WHERE table_schema = 'main' AND table_name = trim('{asked[1]}', '\"') ORDER BY ordinal_position"
    ),
    # psql's \d, \dt and \dv, without a name.
    r'select n\.nspname as "Schema", c\.relname as "Name", (?!.*operator\()': lambda _: (
        f'SELECT table_name AS "Name" {_VIEWS}'
    ),
    # asyncpg's pool, when it takes a connection back.
    r"select pg_advisory_unlock_all\(\)$": lambda _: "SELECT NULL AS pg_advisory_unlock_all",
    # psycopg looking for an extension's type, as SQLAlchemy has it do for hstore.
    r"select typname as name, oid, typarray as array_oid": lambda _: "SELECT '' AS name WHERE $1 IS NULL",
}
_LONGEST_QUESTION = 5000


def translate(sql: str) -> str:
    """The stand-in for a statement, or the statement itself."""
    if len(sql) <= _LONGEST_QUESTION:
        words = " ".join(sql.split())
        for pattern, stand_in in _STAND_INS.items():
            if asked := re.match(pattern, words, re.IGNORECASE | re.ASCII):
                return stand_in(asked)
    return sql
