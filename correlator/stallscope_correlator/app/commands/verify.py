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
    parts = damage.local_files(snapshot)
    with bars() as bar:
        suspects = [part for part in bar.track(parts, description="Reading") if not damage.is_intact(folder, part)]
    listed = manifest.read(folder).paths(evicted=False)  # A running correlator may have moved some meanwhile.
    faulty = [part for part in suspects if part.path in listed]
    for part in faulty:
        click.echo(f"{part.path}: {'damaged' if (folder / part.path).exists() else 'missing'}, {part.rows:,} rows")
    click.echo(f"{len(parts) - len(faulty):,} of {len(parts):,} files are intact")
    if faulty and not set_aside:
        raise UserError("copy each faulty file from a backup to the same path, or give them up with --set-aside")
    if faulty:
        _set_aside(folder, faulty)


def _set_aside(folder: Path, faulty: list[DataFile]) -> None:
    for part in faulty:
        damage.quarantine(folder, part)
    record_change(folder, f"set aside {len(faulty)} damaged or missing files")
    try:
        with open_store(folder) as store:
            damage.drop_from_manifest(store, damage.absent_files(store.snapshot()), int(time.time()))
    except disk.InUseError:
        (folder / damage.FOLDER).touch()
        click.echo("The running correlator gives up the faulty ones in its next cycle.")


COMMAND = verify_command
