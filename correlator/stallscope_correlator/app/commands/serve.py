"""`stallscope serve`: runs the correlator."""

import asyncio
from pathlib import Path

import click

from stallscope_collector.service import config_option, insecure_option, run_until_stopped
from stallscope_correlator.app.commands._options import listen_option, own_data_option, prometheus_option
from stallscope_correlator.app.commands._security import credentials_option, secured_settings
from stallscope_correlator.app.server.main import serving


@click.command("serve")
@config_option
@own_data_option
@listen_option
@prometheus_option
@credentials_option
@insecure_option
def serve_command(config: Path | None, credentials: Path | None, **flags: object) -> None:
    """Run the correlator that agents send to.

    \b
    Example: stallscope serve --data /var/lib/stallscope
    """

    async def serve() -> None:
        async with serving(secured_settings(config, credentials, **flags)):
            await asyncio.Event().wait()

    run_until_stopped(serve())


COMMAND = serve_command
