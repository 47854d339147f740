"""The `stallscope` command. Each file in `commands/` is one of its commands, and is imported only when that is used."""

import importlib
import pkgutil

import click

from stallscope_collector import __version__
from stallscope_collector.service import Commands
from stallscope_correlator import commands


class _CommandFiles(Commands):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(commands.__path__))
        return [name.replace("_", "-") for name in names if not name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").COMMAND
        return command


@click.group(cls=_CommandFiles, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="stallscope")
def main() -> None:
    """Books every lost GPU-second to its cause.

    To see it on a real job and a simulated cluster: stallscope demo
    """
