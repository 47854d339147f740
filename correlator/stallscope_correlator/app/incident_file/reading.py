"""Adds the rows of an incident file to a data directory."""

import hashlib
import io
import zipfile
from pathlib import Path

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError

from stallscope_collector import wire
from stallscope_collector.errors import UserError
from stallscope_correlator.app.incident_file import HEADER, RECORD_TABLES, VERSION, IncidentFileHeader
from stallscope_correlator.inputs.ingest.deduplication import note_if_new
from stallscope_correlator.simulation.output import store_frames
from stallscope_correlator.store import records
from stallscope_correlator.store.schemas import RECORDS, TELEMETRY, conform
from stallscope_correlator.store.writer import Change

MOST_BYTES = 2**30
MOST_ROWS = 50_000_000


def store(change: Change, path: Path) -> None:
    """Storing a file again changes nothing."""
    tables = _tables(path)
    if not (telemetry := {table: rows for table, rows in tables.items() if table in TELEMETRY}):
        raise UserError(f"{path} holds no telemetry, so nothing was stored")
    with path.open("rb") as file:
        identity = wire.Batch(
            next(iter(telemetry.values()))["node"][0], hashlib.file_digest(file, "sha256").hexdigest(), 0, {}
        )
    if not note_if_new(change.manifest.stored_batches, identity):
        return
    # Every file calls its first node and job by the same stand-in, so two would be mixed up.
    if change.manifest.latest:
        raise UserError(f"{path} must be replayed alone: without --data, or into a new directory")
    for table in tables.keys() - telemetry.keys():
        records.put(change, RECORDS[table], tables[table])
    store_frames(change, [telemetry])


def _tables(path: Path) -> dict[str, pl.DataFrame]:
    tables, room = {}, MOST_ROWS
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > MOST_BYTES:
                raise UserError(f"{path} holds over {MOST_BYTES // 2**20:,} MiB")
            if (version := msgspec.json.decode(archive.read(HEADER), type=IncidentFileHeader).version) > VERSION:
                raise UserError(f"{path} has format version {version}, and this release reads up to {VERSION}")
            for name in (name for name in archive.namelist() if name.endswith(".parquet") and "/" not in name):
                if (table := name.removesuffix(".parquet")) not in (*TELEMETRY, *RECORD_TABLES):
                    raise UserError(f"{path}: this release knows no table {table[:80]!r}")
                rows = pl.scan_parquet(io.BytesIO(archive.read(name)))
                if (room := room - rows.select(pl.len()).collect().item()) < 0:
                    raise UserError(f"{path} holds over {MOST_ROWS:,} rows")
                tables[table] = rows.drop_nulls(["time", "node"] if table in TELEMETRY else []).collect()
                conform(table, tables[table])
    except (zipfile.BadZipFile, KeyError, msgspec.DecodeError, PolarsError, PanicException) as error:
        raise UserError(f"{path} is not a whole file from `stallscope export-incident`: {error}") from None
    return {table: rows for table, rows in tables.items() if not rows.is_empty()}
