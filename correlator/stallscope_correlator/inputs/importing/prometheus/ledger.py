"""The ledger, stalls and timeline of imported minutes, a day at a time."""

from collections.abc import Iterator

import polars as pl

from stallscope_collector.clock import DAY
from stallscope_correlator.common.records.imports import ImportedGpu
from stallscope_correlator.inputs.importing.prometheus import verdicts
from stallscope_correlator.store import database, query, records
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import RESULTS, TIME, conform
from stallscope_correlator.store.writer import Change, Store

READ = (
    *("imported_gpus", "jobs", "grants"),
    *(f"{table}_minutes" for table in ("gpu", "gpu_counters", "host", "tcp", "rdma_port")),
)
# These results were settled before any state, so no rerun withdraws them. Each fine form was settled long before its
# coarser one, so it counts as folded. Their files are `kept`, and so never merge with those of analysis.
SETTLED = {
    "ledger": -3 * DAY,
    "ledger_hours": -2 * DAY,
    **dict.fromkeys(("ledger_days", "timeline_minutes", "job_gpus", "stalls"), -DAY),
}
VERDICTS = {name: pl.Int64() if kind == TIME else kind for name, kind in RESULTS["stalls"].items()} | {"id": pl.Int64()}


def days(snapshot: Snapshot, since: int = 0, until: int = FOREVER) -> list[int]:
    """The start of each day in the span that has imported minutes, unless retention has begun to remove them."""
    spells = records.scan(snapshot, ImportedGpu, since // DAY * DAY, until)
    found = spells.select(day=pl.int_ranges(pl.col("start_time") // DAY * DAY, "end_time", DAY).explode().unique())
    earliest = max(since // DAY * DAY, snapshot.manifest.minutes_from)
    return sorted(day for day in found.collect()["day"].drop_nulls() if earliest <= day < until)


def agents(snapshot: Snapshot) -> dict[str, int]:
    with database.connect(snapshot) as connection:
        query.define(connection, snapshot, _sql("agents"))
        return dict(connection.execute(_sql("agents")).fetchall())


def judge(store: Store, starts: list[int], startup_grace_s: int) -> Iterator[int]:
    """Replace each day's results where they differ, and yield its start."""
    snapshot = store.snapshot()
    with database.connect(snapshot) as connection:
        query.define(connection, snapshot, f"{_sql('agents')} imported_gpus")
        connection.execute(f"CREATE TEMP TABLE agents AS {_sql('agents')}")
        connection.execute(_sql("labels"))
        connection.execute(f"SET VARIABLE grace_s = {startup_grace_s}")
        for start in starts:
            _judge_day(connection, snapshot, start)
            with store.change() as change:
                for table, settled in SETTLED.items():
                    rows = pl.DataFrame(connection.sql(f"SELECT *, {settled} AS settled FROM new_{table} ORDER BY ALL"))
                    _replace(change, table, conform(table, rows), start)
            yield start


def _judge_day(connection: Connection, snapshot: Snapshot, start: int) -> None:
    connection.execute(f"SET VARIABLE since = {start}::BIGINT; SET VARIABLE until = {start + DAY}::BIGINT")
    for table in READ:
        connection.execute(f"CREATE OR REPLACE TEMP VIEW day_{table} AS {snapshot.select(table, start, start + DAY)}")
    for step in ("readings", "seats", "minutes"):
        connection.execute(_sql(step))
    spells = map(verdicts.SlowPeriod, pl.DataFrame(connection.sql(_sql("spells"))).iter_rows(named=True))
    stalls = pl.DataFrame(list(filter(None, map(verdicts.stall, spells))), VERDICTS)
    database.register(connection, "verdicts", stalls.drop("cluster", "job", "attempt", "settled"))
    connection.execute(_sql("results"))


def _replace(change: Change, table: str, rows: pl.DataFrame, start: int) -> None:
    of_the_day = pl.col("start_time" if table == "stalls" else "time").dt.epoch("s").is_between(start, start + DAY - 1)
    imported = change.manifest.files.of(table, SETTLED[table], SETTLED[table])
    near = [part for part in imported if not part.times or (part.times[0] < start + DAY and part.times[1] >= start)]
    stored = {part: held for part in near if len(held := change.scan(part).filter(of_the_day).collect())}
    order = [name for name, kind in rows.schema.items() if not kind.is_nested()]
    if pl.concat([rows.clear(), *stored.values()]).sort(order).equals(rows.sort(order)):
        return
    for part in stored:
        change.add_rows(table, change.take_rows(part).filter(~of_the_day), part.merges, "kept")
    change.add_rows(table, rows, stage="kept")


def _sql(name: str) -> str:
    return database.sql_file(__package__, f"sql/{name}")
