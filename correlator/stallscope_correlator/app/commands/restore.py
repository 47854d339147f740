"""`stallscope restore`: fills an empty data directory from a backup."""

from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands.backup import copy
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings


@click.command("restore")
@click.argument("backup", type=click.Path(exists=True, file_okay=False, path_type=Path))
@data_option
@config_option
def restore_command(backup: Path, data: str | None, config: Path | None) -> None:
    """Fill a new or empty data directory from a BACKUP, and check each Parquet file on the way.

    \b
    Example: stallscope restore /backups/monday --data /var/lib/stallscope
    """
    folder = load(config, "correlator", CorrelatorSettings, data=data).data
    copy(backup, folder)
    record_change(folder, f"restored from {backup.absolute()}")


COMMAND = restore_command
