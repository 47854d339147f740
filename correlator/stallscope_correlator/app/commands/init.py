"""`stallscope init`: writes a new site's configuration, credentials and Grafana provisioning."""

import os
from pathlib import Path

import click

from stallscope_collector import hostlist
from stallscope_correlator.app import site_files
from stallscope_correlator.common.settings import CorrelatorSettings

SYSTEM_DATA = Path("/var/lib/stallscope")
_folder = click.Path(file_okay=False, path_type=Path)


def _names(_: click.Context, parameter: click.Parameter, typed: tuple[str, ...]) -> list[str]:
    if not (names := hostlist.expand(",".join(typed))) and typed:
        raise click.BadParameter("it names nothing", param=parameter)
    return names


@click.command("init")
@click.argument("folder", type=_folder)
@click.option(
    "--server", metavar="NAME", multiple=True, required=True, callback=_names, help="By which nodes reach this host."
)
@click.option("--nodes", metavar="HOSTLIST", multiple=True, callback=_names, help="Each gets a token.")
@click.option("--slurm", metavar="CLUSTER", help="Follow this host's Slurm, under this name.")
@click.option("--alertmanager", metavar="URL", help="Where alerts go.")
@click.option(
    "--data", metavar="DIR", type=_folder, help=f"[default: ~/.local/share/stallscope, or {SYSTEM_DATA} for root]"
)
def init_command(
    folder: Path, server: list[str], nodes: list[str], slurm: str | None, alertmanager: str | None, data: Path | None
) -> None:
    """Write a site's configuration, credentials and Grafana provisioning. It never overwrites.

    \b
    Example: stallscope init /etc/stallscope --server head01.example.com --nodes 'gpu[001-128]' --slurm north
    """
    data = data or (CorrelatorSettings().data if os.geteuid() else SYSTEM_DATA)
    site = site_files.Site(folder.absolute(), server, nodes, data.absolute(), slurm, alertmanager)
    site_files.write(site)
    click.echo(site_files.next_steps(site))


COMMAND = init_command
