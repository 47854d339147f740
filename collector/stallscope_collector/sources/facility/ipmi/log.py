"""Parses a BMC's event log as `ipmitool sel elist` prints it."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from stallscope_collector.sources.facility.bmc import LogEntry

_LINE = re.compile(r"\s*([0-9a-f]{1,4}) \|([^|]{1,30})\|([^|]{1,30})\|(.*\|.*)", re.ASCII)
_CRITICAL = re.compile(
    r"uncorrectable|non-recoverable|(?<!non-)critical (- )?going|(?<!predictive )fail|(ac|input) lost|thermal trip|ierr"
    r"|fatal|machine check|\b[ps]err\b|leak|drive fault"
)
_WARNING = re.compile(
    r"correctable|non-critical|predictive|redundancy (lost|degraded)|non-redundant|throttled|error|in critical array"
)


def parse(output: str) -> tuple[list[LogEntry], int]:
    """The entries, and how many lines are damaged."""
    lines = [_LINE.fullmatch(line) for line in output.splitlines() if "|" in line]
    return [_entry(*(cell.strip() for cell in line.groups())) for line in lines if line], lines.count(None)


def severity(message: str) -> str:
    what = message.lower().partition("|")[2]  # A sensor's own name may hold alarming words.
    if "deasserted" in what:
        return "info"
    return "critical" if _CRITICAL.search(what) else "warning" if _WARNING.search(what) else "info"


def _entry(number: str, date: str, clock: str, message: str) -> LogEntry:
    return LogEntry(f"{number} {date} {clock}", _time(date, clock), severity(message), message)


def _time(date: str, clock: str) -> float | None:
    """None for `Pre-Init`, and for any zone but the UTC in which the program is run."""
    for year in ("%y", "%Y"):
        with suppress(ValueError):
            written = f"{date} {clock.removesuffix(' UTC').removesuffix(' GMT')}"
            return datetime.strptime(written, f"%m/%d/{year} %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return None
