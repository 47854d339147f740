"""Parses dates and times. The other cells of a table often settle an ambiguous one."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown
from stallscope_correlator.common.parsing.numbers import blank, number

Order = Literal["day-first", "month-first"]
Instants = tuple[int, ...]
"""Unix seconds: none for a blank cell, and two in the hour that is repeated when clocks go back."""

FIRST_UNIX_TIME = 500_000_000
"""A smaller number counts from the start of a trace, or is a spreadsheet's day."""
LAST_TIME = 4_102_444_800
SERIAL_DAYS = range(36_526, 73_051)

_SERIAL_ORIGIN = datetime.fromisoformat("1899-12-30")
_EPOCH = datetime.fromisoformat("1970-01-01")
_SECOND, _NO_OFFSET = timedelta(seconds=1), timedelta()
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d|20\d{6}T\d{4,6}Z?")
_CLOCK = re.compile(
    r"(?:^|[ t])(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?(?: utc)?(?= |$)"
)
_DOTTED_CLOCK = re.compile(r"(?<=\d{4} )\d\d?\.\d\d(?:\.\d\d)?$")
_DAY_AND_MONTH = re.compile(r"[a-z]*\W*(\d\d?)\W+(\d\d?)\W+\d+\W*(?:[a-z]+\W*)?")
"""A date in numbers with the year last. It may have a weekday."""
_DEFAULTS = datetime.fromisoformat("2000-01-01T00"), datetime.fromisoformat("2004-03-02T01")
_ADVICE = "write it as in 2025-01-31 14:30, with an offset such as +01:00 or without a zone"


class UndecidedError(ValueError):
    """The cell has two readings, and no cell so far has shown which."""


def zone_named(name: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:utc|gmt)?([+-])([01]?\d):?([0-5]\d)?", name.lower()):
        return _offset(*offset.groups())
    if name.lower() in ("utc", "gmt", "z"):
        return UTC
    if known := {each.lower(): each for each in available_timezones()}.get(name.lower()):
        return ZoneInfo(known)
    raise UserError(f"unknown time zone {shown(name)}: give one such as Europe/Berlin, UTC or +05:30")


class TimeReader:
    """Reads the times of one table."""

    def __init__(self, zone: tzinfo = UTC, order: Order | None = None, separator: str = ",") -> None:
        self.order = order
        self.small_numbers: Literal["seconds", "days"] | None = None
        self.assumed_zone = False
        self._dated = False
        self._zone = zone
        self._separator = separator

    def read(self, cell: str, zone: tzinfo | None = None) -> Instants:
        """`zone` is the column's own, if its heading names one."""
        if blank(cell):
            return ()
        try:
            moment = datetime.fromisoformat(cell) if _ISO.fullmatch(cell) else self._moment(cell)
            instants = (moment,) if isinstance(moment, int) else self._placed(moment, zone)
            if not 0 <= instants[0] < LAST_TIME:
                raise ValueError("it is not between 1970 and 2100")
        except UndecidedError:
            raise
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{shown(cell)} is not a time: {error}") from None
        self._dated |= instants[0] >= FIRST_UNIX_TIME
        return instants

    def _placed(self, moment: datetime, zone: tzinfo | None) -> Instants:
        if moment.tzinfo:
            return (int(moment.timestamp()),)
        self.assumed_zone |= zone is None
        zone = zone or self._zone
        first = (moment - _EPOCH - (zone.utcoffset(moment) or _NO_OFFSET)) // _SECOND
        if zone is UTC:
            return (first,)
        second = int(moment.replace(tzinfo=zone, fold=1).timestamp())
        if first > second:
            raise ValueError(f"clocks in {zone} skipped it, so is that the right zone?")
        return (first,) if first == second else (first, second)

    def _moment(self, cell: str) -> datetime | int:
        if len(cell) > 60:
            raise ValueError("it is too long")
        text = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
        if self.small_numbers != "seconds" and re.fullmatch(r"20\d{6}(\d{6})?", text):
            return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
        try:
            amount = float(text) if text.isdecimal() else number(text, self._separator)
        except ValueError:
            return self._written(text)
        if re.fullmatch(r"\d[.,]\d{0,6}e\+\d+", text) and amount >= FIRST_UNIX_TIME:
            raise ValueError("a spreadsheet has rounded it, so format the column as whole numbers")
        return self._counted(amount)

    def _counted(self, amount: float) -> datetime | int:
        if amount >= FIRST_UNIX_TIME:
            while amount >= FIRST_UNIX_TIME * 1000:
                amount /= 1000
        elif int(amount) in SERIAL_DAYS and self.small_numbers != "seconds":
            if not self.small_numbers:
                raise UndecidedError(f"{amount:g} may be seconds or a spreadsheet's day")
            return _SERIAL_ORIGIN + timedelta(seconds=round(amount * 86_400))
        elif amount and self._dated:
            raise ValueError("it is a small number among dates")
        elif amount:
            self.small_numbers = "seconds"
        return int(amount)

    def _written(self, text: str) -> datetime:
        """The time of day is not left to dateutil, which reads `UTC+2` as two hours west, and ignores `EST`."""
        text = _DOTTED_CLOCK.sub(lambda dotted: dotted[0].replace(".", ":"), text)
        if not (clock := _CLOCK.search(text)):
            return self._date(text)
        hour, minute, second, half, utc, sign, *offset = clock.groups()
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        day = self._date(f"{text[: clock.start()]} {text[clock.end() :]}")
        day = day.replace(tzinfo=_offset(sign, *offset) if sign else UTC if utc else None)
        if (hours, minute) == (24, "00"):
            return day + timedelta(days=1)
        return day.replace(hour=hours, minute=int(minute), second=int(second or 0))

    def _date(self, text: str) -> datetime:
        text = text.strip(" ,")
        if not (numbers := _DAY_AND_MONTH.fullmatch(text)):
            return written_date(text)
        first, second = int(numbers[1]), int(numbers[2])
        if not self.order and first != second:
            if max(first, second) <= 12 and "." not in text:
                raise UndecidedError(f"{shown(text)} may have the day or the month first")
            if max(first, second) > 31 or min(first, second) > 12:
                raise ValueError("there is no such day")
            self.order = "month-first" if second > 12 else "day-first"
        if (first if self.order == "month-first" else second) > 12:
            raise ValueError(f"the other dates are {self.order}" if self.order else "there is no such day")
        return written_date(text, day_first=self.order == "day-first")


@lru_cache(4096)
def written_date(text: str, day_first: bool = False) -> datetime:
    """dateutil takes whatever the text lacks from a default, so two defaults show what is missing or surplus."""
    from dateutil import parser

    # dateutil would guess the order of six digits in a row.
    if re.search(r"(?<!\d)\d{6}(?!\d)", text):
        raise ValueError(_ADVICE)
    try:
        one, other = (parser.parse(text, default=default, dayfirst=day_first) for default in _DEFAULTS)
    except parser.ParserError as error:
        raise ValueError("there is no such day" if isinstance(error.__cause__, ValueError) else _ADVICE) from None
    if one.date() != other.date() or one.hour == other.hour:
        raise ValueError(_ADVICE)
    return one


def _offset(sign: str, hours: str, minutes: str | None = None) -> tzinfo:
    return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))
