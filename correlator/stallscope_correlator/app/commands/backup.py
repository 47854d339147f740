"""`stallscope backup`: copies the data directory, also while a correlator writes to it."""

from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import bars
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import backup


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--link",
    metavar="EARLIER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An earlier backup on the same file system. Files that it has are hard-linked instead of copied.",
)
@data_option
@config_option
def backup_command(folder: Path, link: Path | None, data: str | None, config: Path | None) -> None:
    """Copy the data directory to a new FOLDER, also while a correlator runs.

    \b
    Example: stallscope backup /backups/monday --link /backups/sunday --data /var/lib/stallscope
    """
    copy(load(config, "correlator", CorrelatorSettings, data=data).data, folder, link)


def copy(source: Path, target: Path, earlier: Path | None = None) -> None:
    with bars() as bar:
        copied = backup.copy(source, target, earlier, lambda paths: bar.track(paths, description="Copying"))
    click.echo(f"{target} holds {copied.files:,} files, {copied.bytes / 2**20:,.1f} MiB, from {source}")
    if copied.faulty:
        raise UserError(
            f"files damaged or missing in {source}, and so in the copy: {len(copied.faulty)}, such as "
            f"{copied.faulty[0]}. All other files are intact. `stallscope verify` lists them"
        )


COMMAND = backup_command
