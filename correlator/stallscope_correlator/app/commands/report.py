"""`stallscope report`: prints or saves the reports for capacity planners."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from stallscope_collector.config import convert, load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import busy
from stallscope_correlator.common.parsing.numbers import number
from stallscope_correlator.common.parsing.times import zone_named
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.planning import output, reports
from stallscope_correlator.serving.reports.planning.context import ReportContext, open_context
from stallscope_correlator.serving.reports.planning.distributed import prefetch
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report

REPORTS = reports()
FORMATS = ("table", "csv", "json", "html", "sql")
QUESTIONS = "\b\n" + "\n".join(f"{name:<13}{kind.question}" for name, kind in REPORTS.items())


@click.command("report", epilog=f"{QUESTIONS}\n{'all':<13}All of these, as text or as one page.")
@click.argument("name", type=click.Choice([*REPORTS, "all"], case_sensitive=False), metavar="NAME")
@data_option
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
    name: str,
    data: str | None,
    since: str | None,
    until: str | None,
    timezone: str,
    by: tuple[str, ...],
    style: str | None,
    path: Path | None,
    config: Path | None,
    **flags: Any,
) -> None:
    """Answer a capacity planner's question.

    \b
    Examples:
      stallscope report usage --from "last month" --to "this month" --price H100=2.50
      stallscope report all --from 90d -o gpus.html
    """
    style = style or (_format_of(path) if path else "table")
    if name == "all" and style not in ("table", "html"):
        raise click.UsageError(f"{style} holds one report: name it, or use --format html")
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    filters = {each: wanted for each in JOB_FILTERS if (wanted := flags.pop(each))}
    amended = _amended(settings.reports, **flags)
    context = open_context(settings.data, since, until, zone_named(timezone), datetime.now(UTC), amended)
    context = replace(context, filters=filters)
    groups = [word.strip().lower().replace("-", "_") for words in by for word in words.split(",") if word.strip()]
    chosen = _every_report(context, groups) if name == "all" else [REPORTS[name](context, groups)]
    with busy("Working it out"):
        prefetch(context, chosen, style, settings.dask)
        content = _for_terminal(chosen) if style == "table" and not path else output.FILES[style](chosen).encode()
    if path:
        path.write_bytes(content)
    else:
        is_raw_text = style != "table" and sys.stdout.isatty()
        sys.stdout.buffer.write(terminal.without_controls(content.decode()).encode() if is_raw_text else content)
    if style in ("csv", "json") and not chosen[0].rows:
        click.echo(chosen[0].why_empty(), err=True)


def _format_of(path: Path) -> str:
    ending = path.suffix[1:].lower()
    if ending not in (*FORMATS, "txt", ""):
        raise click.UsageError(f"no format ends in .{ending}: give --format, or end the name in .html, .csv or .json")
    return ending if ending in FORMATS else "table"


def _amended(
    settings: ReportSettings,
    prices: Sequence[str],
    partitions: Sequence[str],
    qos_factors: Sequence[str],
    ratings: Sequence[str],
    currency: str | None,
    pue: str | None,
    target: str | None,
) -> ReportSettings:
    given = {
        "prices": settings.prices | dict(_named("--price", each) for each in prices),
        "partition_factors": settings.partition_factors | _factors("--partition-factor", partitions),
        "qos_factors": settings.qos_factors | _factors("--qos-factor", qos_factors),
        "mount_gb_per_s": settings.mount_gb_per_s | dict(_named("--mount-rating", each) for each in ratings),
        "currency": settings.currency if currency is None else currency,
        "pue": settings.pue if pue is None else _amount("--pue", pue),
        "goodput_target_pct": settings.goodput_target_pct if target is None else _amount("--goodput-target", target),
    }
    return convert(given, ReportSettings, "command line")


def _factors(flag: str, typed: Sequence[str]) -> dict[str, float]:
    if "*" in (factors := dict(_named(flag, each) for each in typed)):
        raise UserError(f"{flag}: write NAME=FACTOR")
    return factors


def _named(flag: str, typed: str) -> tuple[str, float]:
    name, _, amount = typed.rpartition("=")
    return name.strip() or "*", _amount(flag, amount)


def _amount(flag: str, typed: str) -> float:
    try:
        return number(typed.removesuffix("%"), separator="\t")
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None


def _every_report(context: ReportContext, groups: Sequence[str]) -> list[Report]:
    """Each takes the groups that it knows. One that cannot apply a filter is left out."""
    if unknown := [each for each in groups if not any(kind.groups_by(each) for kind in REPORTS.values())]:
        raise UserError(f"no report can group by {unknown[0]!r}")
    able = (kind for kind in REPORTS.values() if context.filters.keys() <= set(kind.filters))
    return [kind(context, [*filter(kind.groups_by, groups)]) for kind in able]


def _for_terminal(chosen: Sequence[Report]) -> bytes:
    console = terminal.console()
    with console.capture() as captured:
        output.print_text(chosen, console)
    return captured.get().encode(console.encoding, errors="replace")


COMMAND = report_command
