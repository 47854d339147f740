"""Replaces queries for the server's version and settings, and those of Grafana's editor, with ones DuckDB can run."""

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
SETTINGS = {name.lower(): value for name, value in REPORTED.items()} | {
    "server_version_num": "150000",
    "default_table_access_method": "heap",
    "max_index_keys": "32",
    "search_path": "main",
    "time zone": "UTC",
    "transaction isolation level": "read committed",
    "transaction_isolation": "read committed",
    "transaction_read_only": "on",
}
_SETTING = "|".join(SETTINGS)

_REPLACEMENTS: dict[str, Callable[[re.Match[str]], str]] = {
    rf"show ({_SETTING})$": lambda asked: f"SELECT '{SETTINGS[asked[1].lower()]}' AS \"{asked[1].lower()}\"",
    r"select (pg_catalog\.)?version\(\)$": lambda _: (
        f"SELECT 'PostgreSQL {REPORTED['server_version']} (stallscope {__version__}, DuckDB ' || version() || ')' "
        "AS version"
    ),
    # Grafana's query editor: the version, TimescaleDB, and the lists of schemas, tables and columns.
    r"select current_setting\('server_version_num'\)::int ?/ ?100 as version$": lambda _: (
        f"SELECT {SETTINGS['server_version_num']} // 100 AS version"
    ),
    r"select extversion from pg_extension ": lambda _: "SELECT '' AS extversion WHERE false",
    r'select schema_name as "name" from information_schema\.schemata .*_timescaledb': lambda _: "SELECT 'main' AS name",
    r'select (?=.*quote_ident\(table_name\)).* as "table" from information_schema\.tables ': lambda _: (
        "SELECT if(table_schema = 'main', '', table_schema || '.') || table_name AS \"table\" "
        "FROM information_schema.tables ORDER BY table_schema, table_name"
    ),
    r"""select quote_ident\(column_name\) as "column"[^']*'(?:\w+\.)?((?:[^']|'')*)'""": lambda asked: (
        'SELECT column_name AS "column", data_type AS "type" FROM information_schema.columns '
        f"WHERE table_name = trim('{asked[1]}', '\"') ORDER BY ordinal_position"
    ),
    # asyncpg's pool, when it takes a connection back.
    r"select pg_advisory_unlock_all\(\)$": lambda _: "SELECT NULL AS pg_advisory_unlock_all",
    # psycopg looking for an extension's type, as SQLAlchemy has it do for hstore.
    r"select typname as name, oid, typarray as array_oid": lambda _: "SELECT '' AS name WHERE $1 IS NULL",
}
_LONGEST_QUERY = 5000


def translate(sql: str) -> str:
    """The replacement for a statement, or the statement itself."""
    if len(sql) <= _LONGEST_QUERY:
        words = " ".join(sql.split())
        for pattern, replacement in _REPLACEMENTS.items():
            if asked := re.match(pattern, words, re.IGNORECASE | re.ASCII):
                return replacement(asked)
    return sql
