"""Prepares the demo's data directory, and refuses one that holds anything that the demo did not make."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.common.security import audit
from stallscope_correlator.simulation.cluster import Cluster
from stallscope_correlator.simulation.records import CLUSTER
from stallscope_correlator.store import inbox, manifest
from stallscope_correlator.store.manifest import STATES, TABLES
from stallscope_correlator.store.schemas import RECORDS, SCHEMAS

MARK, LOCK = "SIMULATED", "lock"
FOLDERS = (TABLES, STATES, inbox.FOLDER, audit.FOLDER, "log")


@contextmanager
def emptied(given: Path | None, cluster: Cluster) -> Iterator[Path]:
    """A temporary directory, or the given one without what an earlier demo left there."""
    if given is None:
        with TemporaryDirectory(prefix="stallscope-simulated-") as scratch:
            yield _marked(Path(scratch))
        return
    _refuse_real(given, cluster)
    with disk.exclusive(given):
        for path in given.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name not in (MARK, LOCK):
                path.unlink()
    yield _marked(given)


def _marked(folder: Path) -> Path:
    (folder / MARK).write_text("`stallscope demo` made all of this up, and replaces it when it runs here again.\n")
    return folder


def _refuse_real(folder: Path, cluster: Cluster) -> None:
    if folder.exists() and (found := next(_foreign_contents(folder, cluster), None)):
        raise UserError(
            f"{folder} holds {found}, which the demo did not make. Give --data an empty directory, or leave it out"
        )


def _foreign_contents(folder: Path, cluster: Cluster) -> Iterator[str]:
    is_marked = (folder / MARK).exists()
    for path in sorted(folder.iterdir()):
        is_the_stores = path.name in (MARK, manifest.NAME, *FOLDERS) or path.suffix == ".state"
        if path.name != LOCK and not (is_marked and is_the_stores):
            yield repr(path.name)
    if (folder / manifest.NAME).exists():
        stored = manifest.read(folder)
        for node in sorted(stored.latest.keys() - {*cluster.names["node"], cluster.management_host}):
            yield f"telemetry from {node!r}"
        for part in stored.files:
            if part.table in RECORDS and "cluster" in SCHEMAS[part.table]:
                named = pl.read_parquet(folder / part.path, columns=["cluster"], glob=False)["cluster"].drop_nulls()
                yield from (f"{part.table} of the cluster {name!r}" for name in named if name != CLUSTER)
