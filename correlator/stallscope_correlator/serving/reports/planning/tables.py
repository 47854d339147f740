"""Formats a report's rows as a table for people."""

from typing import NamedTuple

from stallscope_correlator.serving.reports.planning.number_formats import length
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import Row

MOST_ROWS = 200
UNKNOWN = "-"
SAID_ONCE = {"resolution_s", "definition", "site_kills", "last_day"}
UNITS = {
    "_gpu_hours": "GPU-h",
    "_gpus": "GPUs",
    "_node_days": "node-days",
    "_gb_per_s": "GB/s",
    "_gbit_per_s": "Gbit/s",
    "_kwh": "kWh",
    "_kw": "kW",
    "_pct": "%",
    "_s": "",
}


class ReportColumn(NamedTuple):
    words: str
    unit: str
    numeric: bool


class FormattedTable(NamedTuple):
    columns: list[ReportColumn]
    cells: list[list[str]]
    total: list[str]
    """Empty for a single row, and where rows do not add up."""
    left_out: str


def shown(report: Report) -> FormattedTable:
    rows = report.rows[:MOST_ROWS]
    names = [name for name in rows[0] if name in report.by or _is_informative(name, rows)]
    decimals = {name: _decimals(name, rows) for name in names}
    cells = [
        [report.label(row, name) if name in report.by else _cell(name, row[name], decimals[name]) for name in names]
        for row in rows
    ]
    left_out = f"The first {MOST_ROWS} of {len(report.rows):,} rows. CSV and JSON give all."
    total = report.total if len(rows) > 1 else {}
    sums = [
        _cell(name, total[name], decimals[name])
        if total.get(name) is not None or (name in total and _is_number(name, rows))
        else ""
        for name in names[1:]
    ]
    columns = [_column(report, name, rows) for name in names]
    return FormattedTable(columns, cells, ["Total", *sums] if total else [], left_out * (len(report.rows) > MOST_ROWS))


def _is_informative(name: str, rows: list[Row]) -> bool:
    """The sentences beside the table give what is the same in every row, and a coverage that is whole."""
    values = [row[name] for row in rows]
    if name in SAID_ONCE or name.endswith("coverage_pct"):
        return any(value != (values[0] if name in SAID_ONCE else 100) for value in values) and values != [None] * len(
            rows
        )
    return any(value is not None for value in values)


def _is_number(name: str, rows: list[Row]) -> bool:
    return any(isinstance(row[name], int | float) for row in rows)


def _ending(name: str) -> str:
    return next((ending for ending in (*UNITS, "cost") if name.endswith(ending)), name)


def _column(report: Report, name: str, rows: list[Row]) -> ReportColumn:
    ending = _ending(name)
    words = report.unit if name == "period" else name.removesuffix(ending) if ending in UNITS else name
    unit = report.settings.currency if ending == "cost" else UNITS.get(ending, "")
    numeric = name not in report.by and _is_number(name, rows)
    return ReportColumn(words.replace("_", " ").replace("gpu", "GPU").replace("qos", "QOS"), unit, numeric)


def _decimals(name: str, rows: list[Row]) -> int:
    """The same for all figures of one unit, so that they can be added up by eye."""
    alike = [each for each in rows[0] if _ending(each) == _ending(name)]
    largest = max((abs(row[each]) for row in rows for each in alike if isinstance(row[each], float)), default=0)
    return 0 if largest >= 10_000 else 1 if largest >= 10 or name.endswith("_pct") else 2 if largest >= 0.1 else 3


def _cell(name: str, value: object, decimals: int) -> str:
    """Only zero reads as zero."""
    if isinstance(value, list):
        return ", ".join(value)
    if not isinstance(value, int | float):
        return UNKNOWN if value is None else str(value)
    if _ending(name) == "_s":
        return length(value)
    if isinstance(value, int) or value == 0:
        return f"{value:,.0f}"
    return f"<{10**-decimals:g}" if 0 < value < 10**-decimals / 2 else f"{value:,.{decimals}f}"
