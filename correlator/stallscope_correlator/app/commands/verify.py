"""`stallscope verify`: checks every Parquet file against its checksum."""

import time
from pathlib import Path

import click

from stallscope_collector import disk
from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import bars
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import damage, index_repair, manifest
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store


@click.command("verify")
@click.option("--set-aside", is_flag=True, help="Go on without the faulty files. This cannot be undone.")
@data_option
@config_option
def verify_command(set_aside: bool, data: str | None, config: Path | None) -> None:
    """Read every Parquet file of a data directory or a backup, and list those that are damaged or missing.

    It exits 1 if there is one.

    \b
    Example: stallscope verify --data /var/lib/stallscope
    """
    folder = load(config, "correlator", CorrelatorSettings, data=data).data
    damage.check_is_local(folder)
    snapshot = Snapshot.of(folder)
    for index in snapshot.manifest.indexes if set_aside else ():
        index_repair.repair(snapshot, index)
    files = damage.local_files(snapshot)
    with bars() as bar:
        suspects = [file for file in bar.track(files, description="Reading") if not damage.is_intact(folder, file)]
    listed = manifest.read(folder).paths(evicted=False)  # A running correlator may have moved some meanwhile.
    faulty = [file for file in suspects if file.path in listed]
    for file in faulty:
        click.echo(f"{file.path}: {'damaged' if (folder / file.path).exists() else 'missing'}, {file.rows:,} rows")
    click.echo(f"{len(files) - len(faulty):,} of {len(files):,} files are intact")
    if faulty and not set_aside:
        raise UserError("copy each faulty file from a backup to the same path, or give them up with --set-aside")
    if faulty:
        _quarantine(folder, faulty)


def _quarantine(folder: Path, faulty: list[DataFile]) -> None:
    for file in faulty:
        damage.quarantine(folder, file)
    record_change(folder, f"set aside {len(faulty)} damaged or missing files")
    try:
        with open_store(folder) as store:
            damage.drop_from_manifest(store, damage.absent_files(store.snapshot()), int(time.time()))
    except disk.InUseError:
        (folder / damage.FOLDER).touch()
        click.echo("The running correlator gives up the faulty ones in its next cycle.")


COMMAND = verify_command
