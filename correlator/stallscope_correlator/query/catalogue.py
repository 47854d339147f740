"""Creates the views and macros that some SQL needs. Creating them all takes most of a second."""

import re
from collections.abc import Callable
from functools import cache, partial
from graphlib import TopologicalSorter
from importlib.resources import files

from stallscope_correlator.query.generated import GENERATED
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.schemas import SCHEMAS, SIGHTINGS

UNPUBLISHED = {*SIGHTINGS, "ledger_days"}


class Catalogue:
    """Keep one for as long as its connection, and only what a new snapshot changes is created again."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._created: dict[str, str] = {}
        self._manifest: Manifest | None = None
        self._statements: dict[str, str] = {}
        connection.execute("CREATE SCHEMA IF NOT EXISTS stored")

    def define(self, snapshot: Snapshot, used_in: str | None = None) -> None:
        """The snapshot's manifest must not be edited afterwards."""
        if self._manifest is not snapshot.manifest:
            database.reach(self._connection, snapshot)
            self._manifest, self._statements = snapshot.manifest, {}
        wanted = {name for name in _makers() if name[0] != "_"} if used_in is None else set(_names(used_in))
        statements, needs = self._statements, {}
        while wanted:
            name = wanted.pop()
            statements[name] = statements.get(name) or _makers()[name](snapshot)
            needs[name] = _needs(name, statements[name])
            wanted |= needs[name] - needs.keys()
        for name in TopologicalSorter(needs).static_order():
            if self._created.get(name) != statements[name]:
                self._connection.execute(statements[name])
                self._created[name] = statements[name]


@cache
def _makers() -> dict[str, Callable[[Snapshot], str]]:
    """What gives the statement for each name. A table that has a file in `views/` is `stored.TABLE` instead."""
    written = _written()
    tables = [f"stored.{table}" if table in written else table for table in SCHEMAS if table not in UNPUBLISHED]
    return {
        **{name: partial(_plain_view, name) for name in tables},
        **GENERATED,
        **{name: partial(_from_file, name) for name in written},
    }


def _plain_view(name: str, snapshot: Snapshot) -> str:
    return f"CREATE OR REPLACE VIEW {name} AS {snapshot.select(name.removeprefix('stored.'))}"


def _from_file(name: str, _: Snapshot) -> str:
    return _written()[name]


@cache
def _written() -> dict[str, str]:
    """The statement that each file stands for."""
    statements = {}
    for folder, statement in (("views", "CREATE OR REPLACE VIEW {name} AS {text}"), ("macros", "{text}")):
        for path in files(__package__).joinpath(folder).iterdir():
            name = path.name.removesuffix(".sql")
            statements[name] = statement.format(name=name, text=path.read_text(encoding="utf-8"))
    return statements


def _needs(name: str, statement: str) -> frozenset[str]:
    """The other generated statements are long lists of files, and need nothing."""
    return _fixed_names(statement) - {name} if name in _written() or name.endswith("_over") else frozenset()


@cache
def _fixed_names(statement: str) -> frozenset[str]:
    return _names(statement)


def _names(sql: str) -> frozenset[str]:
    """The tables, views and macros that some SQL may refer to. A column of the same name does no harm."""
    words = set(re.findall(r"\w+", re.sub(r"(?m)^\s*--.*", "", sql.lower())))
    if "stored" in words:
        words |= {f"stored.{word}" for word in words}
    return frozenset(words & _makers().keys())
