"""Generates the macros `TABLE_over(since, until)`, which read a table at a resolution that suits the range."""

from stallscope_collector.tables import TABLES
from stallscope_correlator.store.database import Snapshot, text
from stallscope_correlator.store.roll_up_columns import MINUTE_MS, RollUpColumn, summaries


def over(table: str, snapshot: Snapshot) -> str:
    """The query is chosen as text, so that only one resolution is planned. `{0}` and `{1}` are the range in ms."""
    # A raw row's time is the end of what it describes, and a roll-up's is the start.
    query = text(_select(_as_roll_up(table), table, 1, "{0} + 1", "{1} + 1"))
    # Until a correlator has run, as after a replay, there are only raw rows.
    if snapshot.has(f"{table}_hours"):
        minutes = text(_select("*", f"{table}_minutes", 60, "{0} - 59999", "{1}"))
        hours = text(_select("*", f"{table}_hours", 3600, "{0} - 3599999", "{1}"))
        resolution = "_resolution(_ms(since) // 1000, _ms(until) // 1000, step)"
        query = f"CASE {resolution} WHEN 1 THEN {query} WHEN 60 THEN {minutes} ELSE {hours} END"
    return (
        f"CREATE OR REPLACE MACRO {table}_over(since, until, step := NULL) AS TABLE "
        f"FROM query(format({query}, _ms(since), _ms(until)))"
    )


def _select(columns: str, table: str, resolution_s: int, lo: str, hi: str) -> str:
    rows = f"_files_{table}(({lo}) // 1000, ({hi}) // 1000) WHERE _within(time, {lo}, {hi})"
    return f"SELECT {columns}, {resolution_s} AS resolution_s FROM {rows}"


def _as_roll_up(table: str) -> str:
    if "interval_ms" in TABLES[table].columns:
        covered = "greatest(coalesce(interval_ms, 1000), 1)"
    else:
        covered = str(every_s * 1000) if (every_s := TABLES[table].every_s) else "NULL"

    def column(summary: RollUpColumn) -> str:
        source = f'"{summary.source}"'
        rate = f"{source} * 1000 / coalesce({covered}, {MINUTE_MS})"
        value = {"mean": f"{source}::DOUBLE", "peak_rate": rate}.get(summary.rule, source)
        return f'{value} AS "{summary.name}"'

    columns = ", ".join(map(column, summaries(table)))
    return f"time, node, {columns}, 1::BIGINT AS samples, {covered}::BIGINT AS covered_ms"
