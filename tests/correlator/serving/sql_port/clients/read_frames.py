"""Reads from the port at the given URL as notebooks do, and prints what each client got as JSON."""

import json
import sys

import adbc_driver_postgresql.dbapi as adbc
import pandas as pd
import polars as pl
import sqlalchemy

QUERY = "SELECT cause, start_time, ongoing, gpus, lost_fraction, aggressor FROM stalls ORDER BY start_time"
url, found = sys.argv[1], {}


def plain(frame):
    frame = pl.from_pandas(frame) if isinstance(frame, pd.DataFrame) else frame
    wanted = frame.select("cause", pl.col("start_time").dt.epoch("s"), "ongoing", "gpus", "lost_fraction", "aggressor")
    return wanted.sort("start_time").rows()


for driver in "psycopg2", "psycopg":
    engine = sqlalchemy.create_engine(url.replace("postgresql", f"postgresql+{driver}", 1))
    found[f"pandas with {driver}"] = plain(pd.read_sql("stalls", engine))
for engine_name in "connectorx", "adbc":
    found[f"polars with {engine_name}"] = plain(pl.read_database_uri(QUERY, url, engine=engine_name))
with adbc.connect(url) as connection:
    found["pandas with adbc"] = plain(pd.read_sql("stalls", connection))
    columns = connection.adbc_get_table_schema("jobs").names

others = {
    "views": sorted(sqlalchemy.inspect(engine).get_view_names()),
    "columns": [columns, [*pd.read_sql("jobs", engine)]],
    "hosts": len(pd.read_sql_table("host", engine, schema="telemetry")),
    "no rows": [pl.read_database_uri(f"{QUERY} LIMIT 0", url, engine=each).shape for each in ("connectorx", "adbc")],
}
print(json.dumps({"stalls": found} | others))
