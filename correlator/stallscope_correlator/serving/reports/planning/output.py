"""Writes reports as text, CSV, JSON, HTML or SQL."""

import io
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stallscope_collector import __version__
from stallscope_correlator.serving.reports import rows
from stallscope_correlator.serving.reports.html import render
from stallscope_correlator.serving.reports.planning import rules
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.report_charts import trend_unit
from stallscope_correlator.serving.reports.planning.runner import Row
from stallscope_correlator.serving.reports.planning.tables import FormattedTable, shown
from stallscope_correlator.serving.reports.terminal import WIDTH_WHEN_PIPED, text

DECIMALS = 6
UNBOUNDED_WIDTH = 100_000


def print_text(reports: Sequence[Report], console: Console) -> None:
    for index, report in enumerate(reports):
        findings = [*report.findings(), *report.caveats()] if report.rows else [report.why_empty()]
        console.line(2 if index else 0)
        console.print(text(report.question, "bold"), text(report.context, "dim"), "", sep="\n")
        console.print(*map(text, findings), sep="\n")
        if report.rows:
            console.line()
            _print_table(shown(report), console)
            console.print(text(f"Coverage: {report.coverage()}", "dim"))


def _print_table(contents: FormattedTable, console: Console) -> None:
    """At its own width, since a figure that is folded or cut would be misread."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for words, unit, numeric in contents.columns:
        title = Text("\n").join([*map(text, textwrap.wrap(words, 10, break_long_words=False)), text(unit, "not bold")])
        table.add_column(title, justify="right" if numeric else "left", max_width=40, overflow="fold")
    for row in contents.cells:
        table.add_row(*map(text, row))
    if contents.total:
        table.add_row(*(text(cell, "bold") for cell in contents.total))
    table.width = console.measure(table, options=console.options.update_width(UNBOUNDED_WIDTH)).maximum
    console.print(table, crop=False)
    console.print(contents.left_out)


def _as_text(reports: Sequence[Report]) -> str:
    print_text(reports, Console(file=(file := io.StringIO()), width=WIDTH_WHEN_PIPED, color_system=None))
    return file.getvalue()


def expect_charts(reports: Sequence[Report]) -> None:
    """Call it before the first query, so that the accounts are read only once for tables and trends."""
    for context in (report.context for report in reports):
        context.units.add(trend_unit(context.range))


def _as_page(reports: Sequence[Report]) -> str:
    expect_charts(reports)
    said = Counter(caveat for report in reports if report.rows for caveat in report.caveats())
    shared_caveats = [caveat for caveat, times in said.items() if times > 1]
    return render("planning.html", reports=reports, shared_caveats=shared_caveats, shown=shown, version=__version__)


def _as_json(reports: Sequence[Report]) -> str:
    return "[" + ",".join(f"\n{msgspec.json.encode(row).decode()}" for row in _exported(*reports)) + "\n]\n"


def _as_csv(reports: Sequence[Report]) -> str:
    exported = list(_exported(*reports))
    return "".join(rows.as_csv(list(exported[0]), (list(row.values()) for row in exported))) if exported else ""


def _as_sql(reports: Sequence[Report]) -> str:
    return "".join(f"{report.sql}\n" for report in reports)


def _exported(report: Report) -> Iterator[Row]:
    """Each row says what it covers, so that it still does when it is pasted beside others."""
    span = report.context.range
    about: Row = {"range_start": span.since, "range_end": span.until, "timezone": str(span.zone)}
    if report.depends_on_rules:
        about["rules_versions"] = rules.versions(report.context.states)
    for row in report.rows:
        if any(name.endswith("cost") for name in row):
            about["currency"] = report.settings.currency or None
        yield {name: _plain(value, report) for name, value in (row | about).items()}


def _plain(value: object, report: Report) -> object:
    if isinstance(value, datetime):
        return value.astimezone(report.context.range.zone).isoformat()
    return round(value, DECIMALS) if isinstance(value, float) else value


FILES = {"table": _as_text, "csv": _as_csv, "json": _as_json, "html": _as_page, "sql": _as_sql}
