"""Parses numbers and durations, with decimal commas and thousands separators."""

import re
import unicodedata

from stallscope_correlator.common.parsing import shown

LARGEST = 1e19
BLANKS = frozenset(["", "-", "\u2013", "\u2014", "n/a", "na", "nan", "nat", "none", "null", "unknown", "\\n"])
SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
    }.items()
    for name in names.split()
}

_PLAIN = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"([1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_CLOCK = re.compile(r"(?:(\d{1,5})(?:-| days?,? |\.))?(\d{1,7}):([0-5]\d):([0-5]\d)(?:\.\d+)?")
_TERM = re.compile(r"([\d.,]{1,20}) ?([a-z]{1,12}) ?")


def blank(cell: str) -> bool:
    return cell.lower() in BLANKS


def number(cell: str, separator: str = ",") -> float:
    """An amount from zero up. `separator` is the table's: it hints at what a mark before three digits means."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if either := _EITHER.fullmatch(text):
        if separator == ";" or (either[1] == "," and separator != ","):
            whole, decimal = text.replace(either[1], ""), text.replace(",", ".")
            raise ValueError(f"{shown(cell)} may be {whole} or a fraction: write {whole} or {decimal}0")
        text = text.replace(",", "")
    elif grouped := _GROUPED.fullmatch(text):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    text = text.replace(",", ".")
    if len(text) > 40 or not _PLAIN.fullmatch(text) or float(text) > LARGEST:
        raise ValueError(f"{shown(cell)} is not a number from 0 up")
    return float(text)


def duration(cell: str, unit_s: float = 1, separator: str = ",") -> int:
    """Seconds from `1-02:03:04`, `1h 30m`, or a number of units."""
    if cell.isdecimal() and len(cell) < 10:
        return round(int(cell) * unit_s)
    text = cell.lower()
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(int, clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if ":" in text:
        raise ValueError(f"{shown(cell)} is not a clear length of time: write hours:minutes:seconds")
    terms = _TERM.findall(text[:100])
    if terms and not _TERM.sub("", text) and all(unit in SECONDS for _, unit in terms):
        return round(sum(number(amount, separator) * SECONDS[unit] for amount, unit in terms))
    return round(number(cell, separator) * unit_s)
