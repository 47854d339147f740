"""A moment as someone types it after `--from` or `--to`."""

import re
from datetime import UTC, datetime, tzinfo

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown
from stallscope_correlator.common.parsing.times import TimeReader
from stallscope_correlator.serving.reports.periods import UNIT_SECONDS, shifted, start_of

EXAMPLES = "2026-03-01, '2026-03-01 14:30', 2026-03, 2026-Q1, yesterday, 'last month' or 30d"
_AGO = re.compile(r"(?:now ?- ?|-|last |past )?(\d{1,6}) ?([a-z]+?)s?(?: ago)?")
_FAR_OFF = re.compile(r"(19[0-6]\d|1970|2[1-9]\d\d|3000)-\d\d-\d\d")
_SYNONYMS = {"today": "this day", "yesterday": "last day", "tomorrow": "next day"}
_STEPS = {"last": -1, "this": 0, "next": 1}


def moment(typed: str, now: datetime, zone: tzinfo, flag: str) -> datetime:
    """In UTC. A day, month, quarter or year stands for its start, and a length of time for that long ago."""
    words = " ".join(typed.lower().split())
    try:
        found = _relative(words, now.astimezone(zone)) or _whole_period(words, zone) or _written(typed.strip(), zone)
        if not 1900 <= found.year <= 3000:
            raise ValueError(f"{shown(typed)} is not between 1900 and 3000")
    except (ValueError, OverflowError) as error:
        raise UserError(f"{flag}: {error}. Examples: {EXAMPLES}") from None
    return found.astimezone(UTC)


def _relative(words: str, now: datetime) -> datetime | None:
    step, _, unit = _SYNONYMS.get(words, words).partition(" ")
    if step in _STEPS and unit in UNIT_SECONDS:
        return shifted(start_of(unit, now), unit, _STEPS[step])
    if ago := _AGO.fullmatch(words):
        meant = [unit for unit in UNIT_SECONDS if unit.startswith(ago[2])]
        if len(meant) > 1:
            raise ValueError(f"{shown(words)} may be minutes or months: write {ago[1]}min or {ago[1]}mo")
        return shifted(now, meant[0], -int(ago[1])) if meant else None
    return now if words == "now" else None


def _whole_period(words: str, zone: tzinfo) -> datetime | None:
    match sorted(
        re.split(r"[ ./-]|(?<=\d)(?=q)", words, maxsplit=1), key=lambda part: not re.fullmatch(r"\d{4}", part)
    ):
        case [year, *rest] if re.fullmatch(r"(19|20)\d\d", year) and (month := _first_month("".join(rest))):
            return datetime(int(year), month, 1, tzinfo=zone)
    return None


def _first_month(word: str) -> int | None:
    if re.fullmatch(r"q[1-4]", word):
        return int(word[1]) * 3 - 2
    if re.fullmatch(r"\d{0,2}", word):
        return int(word or 1)
    from dateutil.parser import parserinfo

    return parserinfo().month(word)


def _written(typed: str, zone: tzinfo) -> datetime:
    if re.fullmatch(r"[1-9]\d{0,2}", typed):
        raise ValueError(f"{typed} needs a unit, as in {typed}d")
    if _FAR_OFF.match(typed):  # "Since always" and "for ever", which no table of jobs holds.
        far = datetime.fromisoformat(typed)
        return far if far.tzinfo else far.replace(tzinfo=zone)
    instants = TimeReader(zone).read(typed)
    if not instants:
        raise ValueError(f"{shown(typed)} is not a time")
    if len(instants) > 1:
        offsets = " or ".join(f"{datetime.fromtimestamp(each, zone):%z}" for each in instants)
        raise ValueError(f"clocks in {zone} showed {shown(typed)} twice: add {offsets}")
    return datetime.fromtimestamp(instants[0], UTC)
