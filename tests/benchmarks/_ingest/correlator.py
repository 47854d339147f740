"""The whole correlator, as `stallscope serve` runs it, on an injected clock. It logs how long each cycle takes."""

import asyncio
import time
from pathlib import Path

import click

from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.app.server.main import CYCLE_S, serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings, DestinationSettings
from stallscope_correlator.common.settings.security import SecuritySettings
from tests.benchmarks._ingest.clock import InjectedClock


def log_cycles(path, now):
    cycle = Pipeline.run_live

    def timed(pipeline):
        at, began = now(), time.monotonic()
        result = cycle(pipeline)
        with path.open("a") as log:
            print(at, time.monotonic() - began, file=log)
        return result

    Pipeline.run_live = timed


async def serve(settings, now, cycle_s):
    async with serving(settings, now=now, cycle_s=cycle_s):
        await asyncio.Event().wait()


@click.command()
@click.option("--began", type=float)
@click.option("--cycle", type=float, default=CYCLE_S)
@click.option("--webhook-file", type=Path)
@click.option("--data", type=Path)
@click.option("--listen")
@click.option("--credentials", type=Path)
def main(began, cycle, webhook_file, data, listen, credentials):
    webhooks = (DestinationSettings(kind="webhook", url_file=webhook_file),) if webhook_file else ()
    security, alerts = SecuritySettings(credentials=credentials), AlertSettings(destinations=webhooks)
    log_cycles(data.with_suffix(".cycles"), now := InjectedClock(began))
    asyncio.run(serve(CorrelatorSettings(data, listen, security=security, alerts=alerts), now, cycle))


main()
