"""Reads a table of jobs in one pass, with the row reader that fits its columns."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown
from stallscope_correlator.common.parsing.table import Sheet, SheetRow
from stallscope_correlator.common.parsing.times import Order, UndecidedError
from stallscope_correlator.inputs.importing import FileResult, ImportedAttempt, Options, Problem
from stallscope_correlator.inputs.importing.job_rows import JobRows
from stallscope_correlator.inputs.importing.row_times import Timing
from stallscope_correlator.inputs.importing.sacct import SacctRows
from stallscope_correlator.inputs.importing.sacct_bulk import BulkRows, StoreInBulk
from stallscope_correlator.inputs.importing.squeue import SqueueRows, is_squeue
from stallscope_correlator.inputs.schedulers.slurm.accounting import ROUNDING_S

MOST_HEADINGS_SHOWN = 20


class JobTable:
    def __init__(self, sheet: Sheet, place: str, options: Options, result: FileResult) -> None:
        if not is_squeue(sheet):
            _check_columns(sheet, place)
        self._sheet = sheet
        self._place = place
        self._options = options
        self._result = result
        self._timing = Timing(sheet, options, result)
        self._rows = _reader(sheet, options, result)
        result.is_from_slurm = not isinstance(self._rows, JobRows)

    def store_in_bulk(self, store: StoreInBulk, most_lines: int) -> None:
        """From now on sacct's ordinary rows go straight to `store`, and are not among the `entries`."""
        if isinstance(self._rows, SacctRows):
            bulk = BulkRows(self._sheet, self._rows.places, self._timing, self._entry, self._result)
            self._sheet.divert(partial(bulk.take, store), most_lines)

    def entries(self) -> Iterator[ImportedAttempt | Problem]:
        """A row whose times may mean two things waits until the others have been read."""
        waiting = []
        for row in self._sheet.rows():
            if row.fault:
                yield Problem(row.line, row.fault)
            elif self._rows.is_step(row):
                self._result.steps += 1
            else:
                try:
                    entry = self._entry(row)
                except UndecidedError:
                    waiting.append(row)
                    continue
                if isinstance(entry, ImportedAttempt) or not row.is_total():
                    yield entry
        self._decide(waiting)
        yield from map(self._entry, waiting)
        self._note_assumptions()

    def _entry(self, row: SheetRow) -> ImportedAttempt | Problem:
        try:
            entry = self._rows.entry(row, self._timing.of(row))
        except UndecidedError:
            raise
        except ValueError as error:
            return Problem(row.line, str(error))
        if "\ufffd" in f"{entry.job.name}{entry.job.owner}{entry.job.team}":
            self._result.note("Letters were lost from names that are not in UTF-8", row.line)
        return entry

    def _decide(self, waiting: list[SheetRow]) -> None:
        reader = self._timing.reader
        reader.small_numbers = reader.small_numbers or "days"
        if reader.order or not (ambiguity := next(filter(None, map(self._ambiguity, waiting)), None)):
            return
        fitting = []
        for order in get_args(Order):
            reader.order = order
            fitting.append({row.line for row in waiting if self._fits(row)})
        # A single row that fits one order alone may just have a slip in it.
        day_first, month_first = len(fitting[0] - fitting[1]), len(fitting[1] - fitting[0])
        if (day_first and month_first) or max(day_first, month_first) < (1 if "duration" in self._sheet.columns else 2):
            raise UserError(f"{self._place}, {ambiguity}: give --date-order day-first or --date-order month-first")
        reader.order = "day-first" if day_first else "month-first"
        self._result.note(f"Dates were read as {reader.order}, because only then do starts and ends fit")

    def _ambiguity(self, row: SheetRow) -> str | None:
        try:
            self._timing.readings(row)
        except ValueError as error:
            return f"line {row.line}: {error}" if isinstance(error, UndecidedError) else None
        return None

    def _fits(self, row: SheetRow) -> bool:
        try:
            return any(times.contradiction_s() <= ROUNDING_S for times in self._timing.readings(row))
        except ValueError:
            return False

    def _note_assumptions(self) -> None:
        reader = self._timing.reader
        self._result.note_zone(reader, self._options)
        if reader.small_numbers == "seconds":
            self._result.note("Times count seconds from an unknown start, so they are dated from 1970-01-01")


def _reader(sheet: Sheet, options: Options, result: FileResult) -> JobRows | SacctRows | SqueueRows:
    if is_squeue(sheet):
        return SqueueRows(sheet, result)
    return SacctRows(sheet) if _is_sacct(sheet) and "gpus" not in options.columns else JobRows(sheet)


def _is_sacct(sheet: Sheet) -> bool:
    return {"job", "tres"} <= sheet.columns.keys()


def _check_columns(sheet: Sheet, place: str) -> None:
    roles = sheet.columns.keys()
    lacking = {
        "start": "start" not in roles and not {"end", "duration"} <= roles,
        "end": not {"end", "duration"} & roles,
        "gpus": not _is_sacct(sheet) and not {"gpus", "gpus_per_node"} & roles,
    }
    if missing := [role for role, lacks in lacking.items() if lacks]:
        found = ", ".join(map(shown, sheet.headings[:MOST_HEADINGS_SHOWN]))
        raise UserError(
            f"{place}, line {sheet.header_line}: no column for {' or '.join(missing)} among {found}. Name it as in "
            f"--column {missing[0]}=HEADING. From sacct, export a header and JobID, Start, End and AllocTRES"
        )
