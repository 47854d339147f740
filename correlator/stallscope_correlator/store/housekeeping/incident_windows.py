"""Finds the raw rows that retention keeps because they lie around a stall or an incident."""

from collections.abc import Iterator

import polars as pl

from stallscope_correlator.store import database, node_names
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import SCHEMAS


def rows_to_keep(snapshot: Snapshot, files: list[DataFile], margin_s: int) -> Iterator[tuple[DataFile, pl.DataFrame]]:
    if not files:
        return
    windows = database.sql_file(__package__, "incident_windows")
    spans = [file.times or (file.first, file.last) for file in files]
    first, last = min(span[0] for span in spans) - margin_s - 60, max(span[1] for span in spans) + margin_s
    with database.connect(snapshot) as connection:
        connection.execute(node_names.macro(snapshot))
        for table in database.sql_header(windows)["tables"]:
            connection.execute(f"CREATE VIEW {table} AS {snapshot.select_between(table, str(first), str(last))}")
        connection.execute(
            f"CREATE TABLE windows AS FROM ({windows}) WHERE epoch(end_time) >= {first} AND epoch(start_time) <= {last}"
        )
        margin = f"INTERVAL {margin_s} SECONDS"
        for file in files:
            rows = connection.sql(
                f"FROM ({snapshot.select_files(file.table, [file])}) AS raw SEMI JOIN windows ON {_about(file.table)} "
                f"AND raw.time BETWEEN start_time - {margin} AND end_time + {margin}"
            )
            yield file, pl.DataFrame(rows).cast(SCHEMAS[file.table])


def _about(table: str) -> str:
    """A BMC's rows come from a management host, and name the node that they are about as `host`."""
    if "node" not in SCHEMAS[table]:
        return "raw.job = windows.job"
    if "host" not in SCHEMAS[table] and SCHEMAS[table].keys() & {"switch", "circuit", "loop", "sensor", "battery"}:
        return "true"  # Any switch, feed or loop may be the culprit, or show that another is.
    node = "coalesce(raw.host, raw.node)" if "host" in SCHEMAS[table] else "raw.node"
    return f"short_name({node}) = short_name(windows.node)"
