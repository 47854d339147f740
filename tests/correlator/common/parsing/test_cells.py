from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing.numbers import duration, number
from stallscope_correlator.common.parsing.times import LAST_TIME, TimeReader, UndecidedError, zone_named

MOMENT = int(datetime.fromisoformat("2025-01-31T14:30Z").timestamp())
BERLIN = zone_named("europe/berlin")


@pytest.mark.parametrize("cell", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "1.2345E+3"])
def test_spellings_of_a_number(cell):
    assert number(cell, ";") == 1234.5


def test_a_mark_before_three_digits_is_read_only_where_it_is_clear():
    assert (number("1,024"), number("1.024"), number("0,460", ";")) == (1024, 1.024, 0.46)
    with pytest.raises(ValueError, match="may be 1024 or a fraction"):
        number("1.024", ";")


@pytest.mark.parametrize("cell", ["-1", "nan", "inf", "1e999", "about 4", "#DIV/0!", "1_0", ""])
def test_what_is_no_amount_is_refused(cell):
    with pytest.raises(ValueError, match="not a number"):
        number(cell)


@pytest.mark.parametrize("cell", ["1-01:30:00", "25:30:00", "1 day, 1:30:00", "1d 1h 30m", "25,5 hours", "91800"])
def test_spellings_of_a_duration(cell):
    assert duration(cell) == 91_800


def test_two_numbers_with_a_colon_may_be_hours_or_minutes():
    with pytest.raises(ValueError, match="hours:minutes:seconds"):
        duration("10:30")


@pytest.mark.parametrize(
    "cell",
    [
        "2025-01-31T15:30:00",
        "2025/01/31 15:30",
        "31.01.2025 15:30:00",
        "31/01/25 15:30",
        "1/31/2025 3:30 PM",
        "January 31st, 2025 at 3:30pm",
        "31-Jan-2025 15:30",
        "Fri Jan 31 15:30:00 2025",
        "2025-01-31T14:30:00.250Z",
        "2025-01-31 20:00:00+0530",
        "2025-01-31 14:30:00 +0000 UTC",
        "2025-01-31 16:30 UTC+2",
        "Friday, 31/01/2025, 15:30",
        "31. Jan. 2025 15.30",
        "20250131153000",
        str(MOMENT),
        f"{MOMENT}000",
    ],
)
def test_spellings_of_a_time(cell):
    assert TimeReader(BERLIN).read(cell) == (MOMENT,)


def test_one_clear_date_settles_the_order_for_the_rest():
    reader = TimeReader()
    with pytest.raises(UndecidedError):
        reader.read("01/02/2025")
    assert reader.read("01/02/2025" if reader.read("31/01/2025") else "") == TimeReader().read("2025-02-01")
    with pytest.raises(ValueError, match="the other dates are day-first"):
        reader.read("01/31/2025")


def test_the_repeated_hour_has_two_readings_and_the_skipped_one_none():
    first, second = TimeReader(BERLIN).read("2025-10-26 02:30")
    assert second - first == 3600
    with pytest.raises(ValueError, match="skipped"):
        TimeReader(BERLIN).read("2025-03-30 02:30")


@pytest.mark.parametrize(
    "cell", ["01/02/2025", "Sat 1-2-25 14:30", "1 2 2025", "01/02/2025 at 3:30 pm", "010225 14:30"]
)
def test_a_date_with_two_readings_is_never_guessed(cell):
    with pytest.raises(ValueError, match=r"month first|is not a time"):
        TimeReader().read(cell)


@pytest.mark.parametrize(
    "cell",
    [
        *("soon", "2025-02-30", "2025-13-01", "2025-01-31 14:30 EST", "1.73833E+09", "9999-01-01"),
        *("14:30", "1 March 14:30", "March 2025 14:30", "Friday 14:30", "2025-01-31 14"),
    ],
)
def test_what_is_no_time_is_refused(cell):
    with pytest.raises(ValueError, match="is not a time"):
        TimeReader().read(cell)


def test_an_unknown_zone_is_named():
    with pytest.raises(UserError, match="'Mars'"):
        zone_named("Mars")


@given(st.text("0123456789 :/.-+,Tjanpz", max_size=25))
def test_any_text_is_a_time_in_range_or_a_value_error(cell):
    with suppress(ValueError):
        assert all(0 <= each < LAST_TIME + 3600 for each in TimeReader(BERLIN).read(cell))
