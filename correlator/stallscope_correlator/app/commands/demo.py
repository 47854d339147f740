"""`stallscope demo`: explains a recorded job, and then runs a simulated cluster against a real correlator."""

import asyncio
import logging
import shlex
import signal
import sys
import time
from pathlib import Path

import click
from msgspec.structs import replace
from rich.console import Console

from stallscope_collector.service import config_file, insecure_option, run_until_stopped, together
from stallscope_correlator.app.commands._options import replayed
from stallscope_correlator.app.demo import banner, cluster_file, data_directory, history, live_feed, settings
from stallscope_correlator.app.replay import EXAMPLE
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.reports.explain import explain
from stallscope_correlator.store.housekeeping.retention import Retention
from stallscope_correlator.store.writer import open_store

EXAMPLE_JOB = "4104"


@click.command("demo")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the data here, in place of an earlier demo's.  [default: a temporary directory]",
)
@click.option("--listen", metavar="HOST:PORT", help=f"Where the pages are.  [default: {settings.PAGE}, or a free port]")
@click.option("--seconds", type=click.IntRange(0, 10**9), metavar="N", help="Stop after running live for so long.")
@click.option("--config", type=config_file, help="A TOML configuration file. The demo never looks for the site's.")
@insecure_option
def demo_command(data: Path | None, seconds: int | None, config: Path | None, **flags: object) -> None:
    """Explain a real recorded job, then run a simulated cluster live.

    It needs no GPU, leaves your own data alone, and pages nobody unless --config names a destination.

    \b
    Example: stallscope demo
    """
    _set_up_logging_and_signals()
    console, script, chosen = terminal.console(), cluster_file.load(), settings.read(config, **flags)
    with data_directory.emptied(data, script.cluster) as place:
        chosen = replace(chosen, data=place.absolute())
        console.rule("REAL: a job that was recorded on an H200", align="left")
        with replayed([EXAMPLE], None, chosen) as views:
            console.print(explain(views, find(views, EXAMPLE_JOB, None, None)[0], console.width), "")
        nodes, gpus = (len(script.cluster.names[kind]) for kind in ("node", "gpu"))
        console.rule(f"SIMULATED from here on: {nodes} nodes with {gpus} GPUs", align="left")
        demo = cluster_file.start(script, time.time())
        with console.status("Simulating the past hours, and analysing their faults"), open_store(chosen.data) as store:
            history.write_past(store, demo, chosen)
        run_until_stopped(_run(demo, chosen, console, seconds))


async def _run(
    demo: cluster_file.DemoCluster, chosen: CorrelatorSettings, console: Console, seconds: int | None
) -> None:
    async with serving(chosen) as address:
        for line in banner.welcome(demo, chosen, _program()):
            console.print(line, soft_wrap=True)
        if seconds != 0:
            console.print("It is live now. The first fault has begun, and another comes every few minutes:")
        await together(
            lambda: live_feed.play(demo, address, chosen.data, time.time),
            lambda: banner.follow(console, chosen.data, demo.began + cluster_file.PAST_S),
            lambda: asyncio.sleep(float("inf") if seconds is None else seconds),
        )


def _set_up_logging_and_signals() -> None:
    """Only warnings are logged. SIGTERM and SIGHUP act like Ctrl-C, so that the temporary directory is removed."""
    logging.getLogger().setLevel(logging.WARNING)
    logging.getLogger(Retention.__module__).setLevel(logging.ERROR)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)


def _program() -> str:
    """As it can be typed in another terminal, where its virtual environment may not be active."""
    return shlex.quote(str(Path(sys.argv[0]).absolute()))


COMMAND = demo_command
