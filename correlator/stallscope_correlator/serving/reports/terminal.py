"""Helpers for printing to a terminal: the console, safe text, durations, shares and GPU time."""

import io
import re
import sys

from rich.console import Console
from rich.text import Text

WIDTH_WHEN_PIPED = 120


def console() -> Console:
    """Text is never read as markup. Output to a file or a pipe has a fixed width."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    plain = Console(markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = WIDTH_WHEN_PIPED
    return plain


def text(value: object, style: str = "") -> Text:
    """A value that may be a user's own words, with control characters spelt out so that they stay text."""
    return Text(_spelt_out(str(value), r"[\x00-\x1f\x7f-\x9f]"), style)


def without_controls(content: str) -> str:
    """Lines of CSV or the like for a terminal, with all control characters but line ends spelt out."""
    return _spelt_out(content, r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def _spelt_out(content: str, controls: str) -> str:
    return re.sub(controls, lambda match: ascii(match[0])[1:-1], content)


def duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours} h {minute:02} min" if hours else f"{minute} min {second:02} s" if minute else f"{second} s"


def share(fraction: float) -> str:
    """Only nothing reads as 0%, and only all as 100%."""
    return "under 1%" if 0 < fraction <= 0.005 else "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def gpu_time(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} GPU-hours" if seconds >= 36_000 else f"{seconds:,.0f} GPU-seconds"
