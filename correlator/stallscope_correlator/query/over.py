"""`TABLE_over(since, until)`: a table's rows in a range, at a resolution that suits it, with a roll-up's columns."""

from stallscope_collector.tables import TABLES
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.summaries import MINUTE_MS, Summary, is_polled, summaries


def over(table: str, snapshot: Snapshot) -> str:
    # Until a correlator has run, as after a replay, there are only raw rows.
    rolled_up = snapshot.parts(f"{table}_hours")
    chosen = "_resolution(_ms(since) // 1000, _ms(until) // 1000, step)" if rolled_up else "1"

    def rows(name: str, resolution_s: int, earliest_ms: str, latest_ms: str) -> str:
        first = f"if({chosen} = {resolution_s}, ({earliest_ms}) // 1000, NULL)"
        return (
            f"FROM _files_{name}({first}, _ms(until) // 1000) "
            f"WHERE {chosen} = {resolution_s} AND _within(time, {earliest_ms}, {latest_ms})"
        )

    # A raw row's time is the end of what it describes, and a roll-up's is the start.
    selects = [f"SELECT {_as_roll_up(table)}, 1 AS resolution_s {rows(table, 1, '_ms(since) + 1', '_ms(until) + 1')}"]
    for name, seconds in (("minutes", 60), ("hours", 3600)) if rolled_up else ():
        reaching = rows(f"{table}_{name}", seconds, f"_ms(since) - {seconds * 1000 - 1}", "_ms(until)")
        selects.append(f"SELECT *, {seconds} {reaching}")
    return f"CREATE OR REPLACE MACRO {table}_over(since, until, step := NULL) AS TABLE {' UNION ALL '.join(selects)}"


def _as_roll_up(table: str) -> str:
    every_s = TABLES[table].every_s
    covered = "NULL" if is_polled(table) else f"{every_s}000" if every_s else "greatest(coalesce(interval_ms, 1000), 1)"

    def column(summary: Summary) -> str:
        source = f'"{summary.source}"'
        rate = f"{source} * 1000 / coalesce({covered}, {MINUTE_MS})"
        value = {"mean": f"{source}::DOUBLE", "peak_rate": rate}.get(summary.rule, source)
        return f'{value} AS "{summary.name}"'

    return (
        f"time, node, {', '.join(map(column, summaries(table)))}, 1::BIGINT AS samples, {covered}::BIGINT AS covered_ms"
    )
