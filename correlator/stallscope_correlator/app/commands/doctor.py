"""`stallscope doctor`: runs the checks in `app/doctor/` and prints their findings."""

import sys
import time
from pathlib import Path

import click
import msgspec

from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, listen_option
from stallscope_correlator.app.commands._progress import busy
from stallscope_correlator.app.commands._security import credentials_option, secured_settings
from stallscope_correlator.app.doctor import run_checks
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.port import Port
from stallscope_correlator.app.doctor.terminal import sections
from stallscope_correlator.serving.reports import terminal


@click.command("doctor")
@config_option
@data_option
@listen_option
@credentials_option
@click.option("--format", "style", type=click.Choice(["table", "json"], case_sensitive=False), default="table")
def doctor_command(config: Path | None, credentials: Path | None, style: str, **flags: object) -> None:
    """Check a running installation, and say how to fix what is wrong. Exits 1 on a problem.

    Run it on the correlator's host, with the correlator's options. It changes nothing and pages nobody.

    \b
    Example: stallscope doctor
    """
    settings = secured_settings(config, credentials, **flags)
    with busy("Checking"):
        report = run_checks(Installation(settings, int(time.time()), Port(settings)))
    if style == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        console = terminal.console()
        for index, section in enumerate(sections(report)):
            console.line(1 if index else 0)
            console.print(section)
    sys.exit(1 if report.count("problem") else 0)


COMMAND = doctor_command
