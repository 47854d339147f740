"""Generates the views and macros that depend on the manifest. A name that begins with an underscore is private."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import msgspec

from stallscope_correlator.store import node_names
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot, text
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.query import team_day_blocks
from stallscope_correlator.store.query.range_macros import over
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.schemas import RESULT_ROLL_UPS, ROLL_UP_DELAY_S, SCHEMAS, TELEMETRY

LONGEST_LAG_S = 60


def _files(table: str, snapshot: Snapshot) -> str:
    """The rows of the files that reach into a span of Unix seconds."""
    rows = snapshot.select_between(table, "first_s", "last_s", f"_indexed_{table}()")
    return f"CREATE OR REPLACE MACRO _files_{table}(first_s, last_s) AS TABLE {rows}"


def _indexed(table: str, snapshot: Snapshot) -> str:
    return f"CREATE OR REPLACE MACRO _indexed_{table}() AS {snapshot.list_indexed(table)}"


def _not_rolled_up(table: str, snapshot: Snapshot) -> str:
    listed = snapshot.manifest.loose if table in SUMMARISED else snapshot.files(table)
    rows = snapshot.select_files(table, [file for file in listed if file.table == table and file.stage == "new"])
    return f"CREATE OR REPLACE MACRO _pending_{table}() AS TABLE {rows}"


def _results_not_rolled_up(table: str, snapshot: Snapshot) -> str:
    def pending(member: Snapshot) -> str:
        mark = member.rolled_up_until(table)
        rows = member.select(table, mark - 2 * ROLL_UP_DELAY_S)
        return f"FROM ({rows}) WHERE settled > {mark} OR time >= to_timestamp({mark - ROLL_UP_DELAY_S})"

    return f"CREATE OR REPLACE MACRO _pending_{table}() AS TABLE {' UNION ALL '.join(map(pending, snapshot.members()))}"


def _mark(snapshot: Snapshot) -> str:
    """One of the manifest's times, as a constant by which files can be chosen."""
    manifest = snapshot.manifest
    ledger = [each.times or (0, FOREVER) for each in manifest.files.spans("ledger")]
    marks = {
        "ledger_from": min((first for first, _ in ledger), default="NULL"),
        "ledger_until": max((last + 60 for _, last in ledger), default="NULL"),
        "accounts_end": _accounts_end(snapshot) or "NULL",
        "analysed_until": manifest.analysed_until or "NULL",
        "silent_after_s": manifest.silent_after_s,
        "raw_from": manifest.raw_from,
        "minutes_from": manifest.minutes_from,
    }
    cases = " ".join(f"WHEN '{name}' THEN {second}::BIGINT" for name, second in marks.items())
    return f"CREATE OR REPLACE MACRO _mark(name) AS CASE name {cases} END"


def _accounts_end(snapshot: Snapshot) -> int | None:
    """Analysis that is only just behind the schedulers is waited for, or the last seconds would show as unmeasured."""
    manifest, known = snapshot.manifest, snapshot.manifest.files.spans("jobs", "clusters")
    ends = ((each.seen or 0) if isinstance(each, DataFile) and each.last == FOREVER else each.last for each in known)
    newest = max([0, *manifest.states, *ends])
    return (
        manifest.analysed_until
        if newest <= (manifest.analysed_until or 0) + LONGEST_LAG_S + manifest.scraping.lag_s
        else None
    )


def _latest(snapshot: Snapshot) -> str:
    latest = snapshot.manifest.latest
    nodes, times = (f"{_json(list(each))}::JSON" for each in (latest, latest.values()))
    columns = f"unnest({nodes}::VARCHAR[]) AS node, to_timestamp(unnest({times}::BIGINT[])) AS time"
    return f"CREATE OR REPLACE TABLE stored.latest AS SELECT {columns}"


def _sizes(snapshot: Snapshot) -> str:
    """How many bytes each table takes."""
    sizes: Counter[str] = Counter()
    for each in snapshot.manifest.files.spans():
        sizes[each.table] += each.bytes or (snapshot.folder / each.path).stat().st_size
    known = f"from_json({_json(sizes)}, '\"MAP(VARCHAR, DOUBLE)\"')"
    columns = "unnest(map_keys(known)) AS name, unnest(map_values(known)) AS bytes"
    return f"CREATE OR REPLACE MACRO _sizes() AS TABLE SELECT {columns} FROM (SELECT {known} AS known)"


def _json(value: object) -> str:
    return text(msgspec.json.encode(value).decode())


def _removals(snapshot: Snapshot) -> str:
    columns = "resolution, reason, to_timestamp(time) AS time, to_timestamp(before) AS before_time, bytes"
    shape = {"resolution": "VARCHAR", "reason": "VARCHAR", "time": "BIGINT", "before": "BIGINT", "bytes": "BIGINT"}
    rows = f"SELECT unnest(from_json({_json(snapshot.manifest.removals)}, {_json([shape])}), recursive := true)"
    return f"CREATE OR REPLACE VIEW removals AS SELECT {columns} FROM ({rows})"


GENERATED_VIEWS = {"removals"}
INDEXED = {f"_indexed_{table}": partial(_indexed, table) for table in SCHEMAS}
"""These depend on the manifest's indexes alone."""
GENERATED: dict[str, Callable[[Snapshot], str]] = {
    "_mark": _mark,
    "short_name": node_names.macro,
    "_team_days_end": lambda snapshot: (
        f"CREATE OR REPLACE MACRO _team_days_end() AS {team_day_blocks.valid_until(snapshot)}"
    ),
    "stored.latest": _latest,
    "_sizes": _sizes,
    "removals": _removals,
    **INDEXED,
    **{f"{table}_over": partial(over, table) for table in SUMMARISED},
    **{f"_files_{table}": partial(_files, table) for table in SCHEMAS},
    **{f"_pending_{table}": partial(_not_rolled_up, table) for table in TELEMETRY},
    **{f"_pending_{table}": partial(_results_not_rolled_up, table) for table in RESULT_ROLL_UPS},
}
