"""Small stores of telemetry and results, written directly."""

import polars as pl

from stallscope_correlator.store.query import open_views

MINUTE, HOUR, DAY = 60, 3600, 86_400
MIDNIGHT = 20_000 * DAY


def add(store, table, rows):
    with store.change() as change:
        change.append(table, pl.DataFrame(rows, infer_schema_length=None))
        for row in rows:
            if "settled" not in row:
                change.manifest.latest[row["node"]] = max(row["time"], change.manifest.latest.get(row["node"], 0))


def analysed(store, until):
    with store.change() as change:
        change.save_state(until, b"")


def ask(store, sql):
    with open_views(store.folder) as views:
        return views.execute(sql).fetchall()


def at(second):
    return f"to_timestamp({second})"
