import asyncio
from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.service import config_option, insecure_option, run_until_stopped
from stallscope_correlator.commands._shared import data_option, listen_option
from stallscope_correlator.server import serving
from stallscope_correlator.settings import CorrelatorSettings


@click.command("serve")
@config_option
@data_option
@listen_option
@insecure_option
def serve_command(config: Path | None, **flags: object) -> None:
    """Run the correlator that agents send to.

    Example: stallscope serve --data /var/lib/stallscope
    """

    async def serve() -> None:
        async with serving(load(config, "correlator", CorrelatorSettings, **flags)):
            await asyncio.Event().wait()

    run_until_stopped(serve())


COMMAND = serve_command
