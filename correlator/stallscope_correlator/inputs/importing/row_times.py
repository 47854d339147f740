"""Reads the times of one row. They must fit each other, which settles most ambiguous cells."""

import re
from datetime import UTC, tzinfo
from itertools import pairwise, product
from typing import NamedTuple

from stallscope_collector.clock import HOUR
from stallscope_correlator.common.parsing import numbers
from stallscope_correlator.common.parsing.table import Sheet, SheetRow
from stallscope_correlator.common.parsing.times import FIRST_UNIX_TIME, TimeReader, zone_named
from stallscope_correlator.inputs.importing import FileResult, Options, columns
from stallscope_correlator.inputs.schedulers.slurm.accounting import ROUNDING_S

LONGEST_RUN_S = 10 * 365 * 86_400


class Times(NamedTuple):
    submit: int | None
    start: int | None
    end: int | None
    elapsed: int | None

    def contradiction_s(self) -> int:
        """The seconds by which they contradict each other."""
        moments = [each for each in self[:3] if each is not None]
        backwards = sum(max(0, earlier - later) for earlier, later in pairwise(moments))
        if self.start is None or self.end is None or self.elapsed is None:
            return backwards
        return backwards + abs(self.end - self.start - self.elapsed)


class Timing:
    def __init__(self, sheet: Sheet, options: Options, result: FileResult) -> None:
        self.reader = TimeReader(options.zone or UTC, options.date_order, sheet.separator)
        self._sheet = sheet
        self._result = result
        self.places = [sheet.columns.get(role) for role in ("submit", "start", "end")]
        """The positions of the three columns of times. `zones` has those that their headings name."""
        self.zones = [None if place is None else _zone_in(sheet.headings[place]) for place in self.places]
        self.duration = sheet.columns.get("duration")
        self.unit_s = None if self.duration is None else columns.unit_s(sheet.headings[self.duration])

    def of(self, row: SheetRow) -> Times:
        readings = self.readings(row)
        times = readings[0]
        if len(readings) > 1:
            least = min(each.contradiction_s() for each in readings)
            times, *others = (each for each in readings if each.contradiction_s() < least + ROUNDING_S)
            if others:
                self._result.note(
                    "A time in the hour that the clocks repeat was taken as the first of the two", row.line
                )
        elif times.elapsed and times.end and times.start and abs(times.end - times.start - times.elapsed) == HOUR:
            self._result.note("Start and end are an hour off the elapsed time, so check --timezone", row.line)
        if times.start is not None and (times.end or 0) - times.start > LONGEST_RUN_S:
            raise ValueError("it ran for over ten years")
        return times

    def readings(self, row: SheetRow) -> list[Times]:
        """All that the row may mean, the earliest first."""
        cells = [
            () if place is None else self.reader.read(row.cells[place], zone)
            for place, zone in zip(self.places, self.zones, strict=True)
        ]
        if (0,) in cells:
            cells = _without_zeros(cells)
        elapsed = self._elapsed(row, needed=not (cells[1] and cells[2]))
        submits, starts, ends = cells
        moments = product(submits or (None,), starts or (None,), ends or (None,))
        return [Times(submit, start, end, elapsed) for submit, start, end in moments]

    def _elapsed(self, row: SheetRow, needed: bool) -> int | None:
        if self.duration is None or numbers.blank(cell := row.cells[self.duration]):
            return None
        if "tres" in self._sheet.columns and cell.count(":") == 1:
            cell = f"0:{cell}"  # Slurm's short form is minutes and seconds. A spreadsheet's is hours and minutes.
        try:
            if (seconds := numbers.duration(cell, self.unit_s or 1, self._sheet.separator)) > LONGEST_RUN_S:
                raise ValueError("its duration is over ten years")
        except ValueError:
            if needed:
                raise
            return None
        if needed and not self.unit_s and cell[-1].isdecimal() and ":" not in cell:
            self._result.note("Durations without a unit were read as seconds. A heading may name one: `Duration (h)`")
        return seconds


def _zone_in(heading: str) -> tzinfo | None:
    """As in `start_utc` or `Start (UTC+2)`."""
    found = re.search(r"(?:utc|\bgmt\b)(?:[+-]\d\d?(?::?\d\d)?)?", re.sub(r" ?([+-]) ?", r"\1", heading.lower()))
    return zone_named(found[0]) if found else None


def _without_zeros(cells: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Zero is a time at the very start of a trace. Beside a date, or after a later time, it means never."""
    dated = any(each and each[0] >= FIRST_UNIX_TIME for each in cells)
    return [
        () if each == (0,) and (dated or any(any(before) for before in cells[:index])) else each
        for index, each in enumerate(cells)
    ]
