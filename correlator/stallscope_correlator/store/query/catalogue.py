"""Creates the views and macros that some SQL needs. Creating them all takes most of a second."""

import re
from collections.abc import Callable
from functools import cache, partial
from graphlib import TopologicalSorter

from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.query import listing
from stallscope_correlator.store.query.generated import GENERATED, GENERATED_VIEWS, INDEXED
from stallscope_correlator.store.schemas import LAST_SEEN, SCHEMAS

UNPUBLISHED = {*LAST_SEEN, "ledger_days", "team_days"}
_FOLDERS = {
    "views": ("{}", "CREATE OR REPLACE VIEW {name} AS {text}"),
    "macros": ("{}", "{text}"),
    "tables": ("stored.{}", "CREATE OR REPLACE TABLE {name} AS {text}"),
}
"""The name and the statement that a file in each stands for. A table is something small that many queries join."""
_SCHEMAS = ("stored", *listing.OTHER_SCHEMAS)
_QUALIFIED = re.compile(rf"""\b({"|".join(_SCHEMAS)})"?\s*\.\s*"?(\w+)""")
_ALIAS = re.compile(r"\bas \w+(?=,)")
_LISTS_VIEWS = re.compile(r"\b(show\b|information_schema|pragma|describe\W*$|(pg|duckdb|sqlite)_\w+)")


class Catalogue:
    """Keep one for as long as its connection, and only what a new snapshot changes is created again."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._created: dict[str, set[str]] = {}
        self._manifest: Manifest | None = None
        self._statements: dict[str, str] = {}
        connection.execute("; ".join(f"CREATE SCHEMA IF NOT EXISTS {schema}" for schema in _SCHEMAS))

    def define(self, snapshot: Snapshot, used_in: str | None = None) -> None:
        """The snapshot's manifest must not be edited afterwards."""
        if self._manifest is not snapshot.manifest:
            self._follow(snapshot)
        needs, statements = self._needed(snapshot, used_in), self._statements
        beneath: dict[str, set[str]] = {}
        for name in TopologicalSorter(needs).static_order():
            beneath[name] = {statements[name]}.union(*(beneath[each] for each in needs[name]))
            # A view reads its sources anew each time, whereas a table is out of date once any of them has changed.
            made_from = beneath[name] if statements[name].startswith("CREATE OR REPLACE TABLE") else {statements[name]}
            if self._created.get(name) != made_from:
                self._connection.execute(statements[name])
                self._created[name] = made_from

    def _follow(self, snapshot: Snapshot) -> None:
        database.reach(self._connection, snapshot)
        kept = INDEXED if self._manifest and self._manifest.indexes == snapshot.manifest.indexes else ()
        self._statements = {name: statement for name, statement in self._statements.items() if name in kept}
        self._manifest = snapshot.manifest

    def _needed(self, snapshot: Snapshot, used_in: str | None) -> dict[str, frozenset[str]]:
        """Each name that the SQL needs, with those that it needs in turn. Their statements are made on the way."""
        if used_in is None or _LISTS_VIEWS.search(_code(used_in)):
            wanted = {name for name in _makers() if name[0] != "_"} - _aliases().keys() | _names(used_in or "")
        else:
            wanted = set(_names(used_in))
        needs = {}
        while wanted:
            name = wanted.pop()
            self._statements[name] = self._statements.get(name) or _makers()[name](snapshot)
            needs[name] = _needs(name, self._statements[name])
            wanted |= needs[name] - needs.keys()
        return needs


@cache
def _makers() -> dict[str, Callable[[Snapshot], str]]:
    """What gives the statement for each name. A table that has a file in `views/` is `stored.TABLE` instead."""
    written = _written()
    tables = [f"stored.{table}" if table in written else table for table in SCHEMAS if table not in UNPUBLISHED]
    return {
        **{name: partial(_plain_view, name) for name in tables},
        **GENERATED,
        **{name: partial(_from_file, name) for name in written},
        **{alias: partial(_alias_view, alias) for alias in _aliases()},
        "contents": lambda _: listing.contents(public_views(), public_macros()),
    }


@cache
def public_views() -> list[str]:
    tables = SCHEMAS.keys() - UNPUBLISHED
    written = {name for name, statement in _written().items() if statement.startswith("CREATE OR REPLACE VIEW")}
    return sorted(name for name in {*tables, *written, *GENERATED_VIEWS, "contents"} if name[0] != "_")


def public_macros() -> list[str]:
    return sorted(name for name in _makers().keys() - public_views() if name[0] != "_" and "." not in name)


@cache
def _aliases() -> dict[str, str]:
    """Each view that is listed in another schema, by its name there."""
    return {f"{listing.schema_of(view)}.{view}": view for view in public_views() if view not in listing.MAIN_VIEWS}


def _alias_view(alias: str, _: Snapshot) -> str:
    return f"CREATE OR REPLACE VIEW {alias} AS FROM main.{_aliases()[alias]}"


def _plain_view(name: str, _: Snapshot) -> str:
    return f"CREATE OR REPLACE VIEW {name} AS FROM _files_{name.removeprefix('stored.')}(-{2**62}, {2**62})"


def _from_file(name: str, _: Snapshot) -> str:
    return _written()[name]


@cache
def _written() -> dict[str, str]:
    """The statement that each file stands for."""
    statements = {}
    for folder, (naming, statement) in _FOLDERS.items():
        for stem, text in database.sql_files(__package__, folder).items():
            name = naming.format(stem)
            statements[name] = statement.format(name=name, text=text)
    return statements


def _needs(name: str, statement: str) -> frozenset[str]:
    """What is made from the manifest is a long list of files or nodes, and is not searched."""
    if name in _aliases() or name == "contents":
        return frozenset(filter(None, [_aliases().get(name)]))
    if name.startswith("_files_"):
        return frozenset([name.replace("_files_", "_indexed_")])
    if name in _written() or name.endswith("_over"):
        return _fixed_names(statement) - {name}
    return frozenset() if name in GENERATED else frozenset([f"_files_{name.removeprefix('stored.')}"])


@cache
def _fixed_names(statement: str) -> frozenset[str]:
    return _names(statement)


def _names(sql: str) -> frozenset[str]:
    """The tables, views and macros that some SQL may refer to. A column of the same name only costs time."""
    code = _ALIAS.sub("", _code(sql))
    words = {*re.findall(r"\w+", code), *map(".".join, _QUALIFIED.findall(code))}
    return frozenset(words & _makers().keys())


def _code(sql: str) -> str:
    return re.sub(r"(?m)^\s*--.*", "", sql.lower())
