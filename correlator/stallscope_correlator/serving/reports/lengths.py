"""Reads a length of time as someone types it, such as `90min` or `2h`."""

from datetime import UTC, datetime

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.reports.time_arguments import moment


def seconds(typed: str, flag: str, now: int) -> int:
    if not (typed.strip()[:1].isdigit() and typed.strip()[-1].isalpha()):
        raise UserError(f"{flag} takes a length with its unit, such as 90min, 2h or 3d, not {typed[:80]!r}")
    return now - int(moment(typed, datetime.fromtimestamp(now, UTC), UTC, flag).timestamp())
