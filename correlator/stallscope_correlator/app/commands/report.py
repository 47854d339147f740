"""`stallscope report`: prints or saves the reports for capacity planners."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlencode

import click
import msgspec

from stallscope_collector.config import convert, load
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import busy
from stallscope_correlator.app.commands._server import Server, server_option
from stallscope_correlator.app.report_request import REPORTS, Format, ReportRequest, chosen_reports
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.planning import output
from stallscope_correlator.serving.reports.planning.distributed import prefetch
from stallscope_correlator.serving.reports.planning.report import Report

FORMATS = get_args(Format)
QUESTIONS = "\b\n" + "\n".join(f"{name:<13}{kind.question}" for name, kind in REPORTS.items())


@click.command("report", epilog=f"{QUESTIONS}\n{'all':<13}All of these, as text or as one page.")
@click.argument("name", type=click.Choice([*REPORTS, "all"], case_sensitive=False), metavar="NAME")
@data_option
@server_option
@click.option("--from", "since", metavar="TIME", help="Such as 2026-03-01, 2026-Q1 or 30d.  [default: the first data]")
@click.option("--to", "until", metavar="TIME", help="Not included: a date means its start.  [default: the last data]")
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="For times typed and shown.")
@click.option("--by", multiple=True, metavar="GROUP,...", help="Such as team, user, gpu_model or month.")
@click.option("--user", multiple=True, metavar="NAME", help="Only this user's jobs. Each filter may be repeated.")
@click.option("--team", multiple=True, metavar="NAME", help="Only this team's jobs.")
@click.option("--partition", multiple=True, metavar="NAME", help="Only the jobs of this partition.")
@click.option("--qos", multiple=True, metavar="NAME", help="Only the jobs of this QOS.")
@click.option("--cluster", multiple=True, metavar="NAME", help="Only this cluster.")
@click.option("--format", "style", type=click.Choice(FORMATS, case_sensitive=False), help="[default: table]")
@click.option("--output", "-o", "path", type=Path, metavar="FILE", help="Its ending gives the default format.")
@click.option("--price", "prices", multiple=True, metavar="[MODEL=]AMOUNT", help="Of a GPU-hour. May be repeated.")
@click.option("--partition-factor", "partitions", multiple=True, metavar="NAME=FACTOR", help="Multiplies its charge.")
@click.option("--qos-factor", "qos_factors", multiple=True, metavar="NAME=FACTOR", help="Multiplies its charge.")
@click.option("--currency", metavar="NAME", help="Shown beside costs.")
@click.option("--pue", metavar="RATIO", help="Multiplies energy.  [default: 1]")
@click.option("--goodput-target", "target", metavar="PERCENT", help="Of measured time.  [default: 90]")
@click.option("--mount-rating", "ratings", multiple=True, metavar="MOUNT=GB/S", help="Its peak. May be repeated.")
@config_option
def report_command(
    data: str | None, server: Server | None, style: str | None, path: Path | None, config: Path | None, **flags: Any
) -> None:
    """Answer a capacity planner's question.

    \b
    Examples:
      stallscope report usage --from "last month" --to "this month" --price H100=2.50
      stallscope report all --from 90d -o gpus.html
    """
    style = style or (_format_of(path) if path else "table")
    asked = convert({"format": style, "name": flags["name"]}, ReportRequest, "command line")
    asked = msgspec.structs.replace(asked, **flags)
    chosen: list[Report] = []
    with busy("Working it out"):
        if server:
            query = msgspec.to_builtins(asked)
            content = server.get(f"reports/{query.pop('name')}?{urlencode(query, doseq=True)}")
        else:
            settings = load(config, "correlator", CorrelatorSettings, data=data)
            chosen = chosen_reports(asked, settings.data, settings.reports)
            prefetch(chosen[0].context, chosen, style, settings.dask)
            content = _for_terminal(chosen) if style == "table" and not path else output.FILES[style](chosen).encode()
    if path:
        path.write_bytes(content)
    else:
        is_raw_text = style != "table" and sys.stdout.isatty()
        sys.stdout.buffer.write(terminal.without_controls(content.decode()).encode() if is_raw_text else content)
    if style in ("csv", "json") and chosen and not chosen[0].rows:
        click.echo(chosen[0].why_empty(), err=True)


def _format_of(path: Path) -> str:
    ending = path.suffix[1:].lower()
    if ending not in (*FORMATS, "txt", ""):
        raise click.UsageError(f"no format ends in .{ending}: give --format, or end the name in .html, .csv or .json")
    return ending if ending in FORMATS else "table"


def _for_terminal(chosen: Sequence[Report]) -> bytes:
    console = terminal.console()
    with console.capture() as captured:
        output.print_text(chosen, console)
    return captured.get().encode(console.encoding, errors="replace")


COMMAND = report_command
