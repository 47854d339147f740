from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.reports.periods import Range
from stallscope_correlator.serving.reports.time_arguments import moment

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 31, 12, 30, tzinfo=BERLIN)
"""A Tuesday, two days after the clocks went forward."""


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        ("2026-03-31 12:30+02", ["now", " NOW "]),
        ("2026-03-01 00:00+01", ["2026-03-01", "1 March 2026", "2026-03", "mar 2026", "03/2026", "This  Month"]),
        ("2026-03-01 14:30+01", ["2026-03-01 14:30", "2026-03-01T13:30:00Z", "1.3.2026 14:30", "1772371800"]),
        ("2026-01-01 00:00+01", ["2026", "2026-Q1", "2026q1", "Q1 2026", "this quarter"]),
        ("2026-03-30 00:00+02", ["yesterday", "this week"]),
        ("2026-03-24 12:30+01", ["7d", "-7d", "now-1w", "7 days ago", "last 7 days"]),
        ("2026-03-28 11:30+01", ["72h", "4320min"]),
        ("2026-02-28 12:30+01", ["1mo", "1 month ago"]),
        ("1970-01-01 00:00+01", ["1970-01-01"]),
        ("2100-01-01 00:00Z", ["2100-01-01T00:00:00Z"]),
        ("2025-10-01 00:00+02", ["last quarter"]),
    ],
)
def test_a_moment_may_be_typed_in_many_ways(meant, spellings):
    assert {typed: moment(typed, NOW, BERLIN, "--from") for typed in spellings} == dict.fromkeys(
        spellings, datetime.fromisoformat(meant)
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("01/02/2026", "day or the month first"),
        ("3m", "write 3min or 3mo"),
        ("2025-10-26 02:30", r"twice: add \+0200 or \+0100"),
        ("2026-03-29 02:30", "skipped"),
        ("2026-13", "month"),
        ("999999y", "Examples"),
        ("30", "30d"),
        ("", "not a time"),
    ],
)
def test_an_unclear_moment_is_not_guessed(typed, message):
    with pytest.raises(UserError, match=message):
        moment(typed, NOW, BERLIN, "--from")


@pytest.mark.parametrize(("unit", "hours"), [("day", [12, 25, 11]), ("hour", [1] * 48), ("week", [37, 11])])
def test_periods_follow_the_calendar_when_clocks_go_back(unit, hours):
    weekend = Range(datetime(2025, 10, 25, 10, tzinfo=UTC), datetime(2025, 10, 27, 10, tzinfo=UTC), BERLIN)
    assert [(end - start).total_seconds() / 3600 for start, end in pairwise(weekend.edges(unit))] == hours
