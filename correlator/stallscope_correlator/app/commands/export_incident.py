"""`stallscope export-incident`: saves an incident's rows with names replaced, for a bug report."""

import os
from functools import partial
from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.disk import FILE_MODE
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import busy
from stallscope_correlator.app.incident_file import writing
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.store.database import Snapshot


@click.command("export-incident")
@click.argument("name", metavar="ID")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_option
@config_option
def export_incident_command(name: str, file: Path, data: str | None, config: Path | None) -> None:
    """Save the rows around an incident for a bug report, as a file that `replay` takes. It never overwrites one.

    The names of nodes, jobs, users, teams, GPUs, switches and file systems are replaced, and free text is left out.

    \b
    Example: stallscope export-incident 260921-eba557 incident.zip
    """
    if file.suffix.lower() != ".zip":
        raise click.UsageError("FILE must end in .zip")
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    snapshot = Snapshot.of(settings.data)
    if not (found := details.load(snapshot, name, settings)):
        raise UserError(
            f"there is no incident {name!r} in {settings.data}. `stallscope incidents --from 30d` lists them"
        )
    with busy("Exporting"):
        content, header = writing.content(snapshot, found)
    with open(file, "xb", opener=partial(os.open, mode=FILE_MODE)) as opened:
        opened.write(content)
    click.echo(f"Saved {len(content) / 1e6:,.1f} MB to {file}. Check what it shows with `stallscope replay {file}`.")
    if header.nodes_left_out:
        click.echo(
            f"It has {writing.MOST_NODES} nodes and leaves out {header.nodes_left_out:,}, so its verdict may differ."
        )


COMMAND = export_incident_command
