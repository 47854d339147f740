"""The whole correlator, on a clock that each line of standard input sets."""

import asyncio
import sys
from pathlib import Path

import click

from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.security import SecuritySettings


async def serve(settings, now):
    async with serving(settings, now=lambda: now, cycle_s=0.4):
        while line := await asyncio.to_thread(sys.stdin.readline):
            now = float(line)


@click.command()
@click.option("--began", type=float)
@click.option("--data", type=Path)
@click.option("--listen")
@click.option("--credentials", type=Path)
def main(began, data, listen, credentials):
    asyncio.run(serve(CorrelatorSettings(data, listen, security=SecuritySettings(credentials=credentials)), began))


main()
