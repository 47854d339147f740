"""The macros that every table has. Those that begin with an underscore are for other views, and are no promise."""

from collections.abc import Callable
from functools import partial

from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import FOLD_DELAY_S, FOLDS, SCHEMAS, TELEMETRY


def _files(table: str, snapshot: Snapshot) -> str:
    """The rows of the files that reach into a span of Unix seconds."""
    rows = snapshot.select_between(table, "first_s", "last_s")
    return f"CREATE OR REPLACE MACRO _files_{table}(first_s, last_s) AS TABLE {rows}"


def _not_rolled_up(table: str, snapshot: Snapshot) -> str:
    rows = snapshot.select_parts(table, [part for part in snapshot.parts(table) if part.stage == "new"])
    return f"CREATE OR REPLACE MACRO _pending_{table}() AS TABLE {rows}"


def _not_folded(table: str, snapshot: Snapshot) -> str:
    mark = snapshot.folded_until(table)
    return (
        f"CREATE OR REPLACE MACRO _pending_{table}() AS TABLE FROM ({snapshot.select(table, mark - 2 * FOLD_DELAY_S)}) "
        f"WHERE settled > {mark} OR time >= to_timestamp({mark - FOLD_DELAY_S})"
    )


def _mark(snapshot: Snapshot) -> str:
    """One of the manifest's times, as a constant by which files can be chosen."""
    manifest = snapshot.manifest
    marks = {
        "analysed_until": manifest.analysed_until or "NULL",
        "raw_from": manifest.raw_from,
        "minutes_from": manifest.minutes_from,
    }
    cases = " ".join(f"WHEN '{name}' THEN {second}::BIGINT" for name, second in marks.items())
    return f"CREATE OR REPLACE MACRO _mark(name) AS CASE name {cases} END"


GENERATED: dict[str, Callable[[Snapshot], str]] = {
    "_mark": _mark,
    **{f"_files_{table}": partial(_files, table) for table in SCHEMAS},
    **{f"_pending_{table}": partial(_not_rolled_up, table) for table in TELEMETRY},
    **{f"_pending_{table}": partial(_not_folded, table) for table in FOLDS},
}
