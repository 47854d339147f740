"""Converts the ordinary rows of sacct's text in bulk: jobs that ended, with a plain id and times that fit each other.

Rows that agree in the few cells that need interpreting differ only in their ids, names and times. So one row of each
kind goes through the usual reader, and its records are the template for the others.
"""

from collections.abc import Callable, Mapping

import polars as pl

from stallscope_correlator.common.parsing.table import Line, Sheet, SheetRow
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.importing import FileResult, ImportedAttempt, Problem, bulk_times
from stallscope_correlator.inputs.importing.row_times import Timing
from stallscope_correlator.inputs.schedulers.slurm import accounting, values
from stallscope_correlator.store import records

INTERPRETED = ("state", "exitcode", "reason", "suspended", "cluster", "partition", "qos")
ALLOCATED = ("nodelist", "nnodes", "allocnodes", "allocgres")
COPIED = {"name": "jobname", "owner": "user", "team": "account"}
MOST_TEMPLATES = 50_000

StoreInBulk = Callable[[pl.DataFrame, pl.DataFrame], pl.Series]
"""Takes jobs and grants, each with its `line`. Returns the lines that it has stored."""


class BulkRows:
    def __init__(
        self,
        sheet: Sheet,
        places: Mapping[str, int],
        timing: Timing,
        read: Callable[[SheetRow], ImportedAttempt | Problem],
        result: FileResult,
    ) -> None:
        """`places` has the position of each of sacct's fields, and `read` is the usual reader of a row."""
        self._sheet = sheet
        self._places = places
        self._timing = timing
        self._read = read
        self._result = result
        self._ended_short = False
        self._templates: dict[str, ImportedAttempt | None] = {}

    def take(self, store: StoreInBulk, lines: list[Line]) -> list[Line]:
        """Store what can be, and return the lines that are left for the usual reader."""
        rows = self._split(lines)
        is_step = self._cell("jobid").str.contains(".", literal=True)
        taken, ordinary = rows.filter("is_clean", is_step)["line"], self._ordinary(rows.filter(~is_step))
        self._result.steps += len(taken)
        if not ordinary.is_empty():
            taken = taken.append(store(*self._records(ordinary, lines)))
        left = pl.int_range(lines[0][0], lines[-1][0] + 1, eager=True).is_in(taken.implode()).not_().arg_true()
        return [lines[index] for index in left]

    def _split(self, lines: list[Line]) -> pl.DataFrame:
        """A line after a short one may be the rest of a cell that holds a line break."""
        separator, width = self._sheet.separator, len(self._sheet.headings)
        text = pl.DataFrame({"text": [text for _, text in lines]}).with_row_index("line", lines[0][0])
        count = pl.col("cells").list.len()
        is_whole = (count == width) & (count >= width).shift(fill_value=not self._ended_short)
        is_clean = is_whole & ~pl.col("text").str.contains("\N{REPLACEMENT CHARACTER}|^# ")
        self._ended_short = lines[-1][1].count(separator) + 1 < width
        rows = text.with_columns(cells=pl.col("text").str.split(separator))
        return rows.select(pl.col("line").cast(pl.Int64), "cells", is_clean=is_clean)

    def _cell(self, name: str) -> pl.Expr:
        return bulk_times.cell(self._places.get(name))

    def _ordinary(self, rows: pl.DataFrame) -> pl.DataFrame:
        shown, job = self._cell("jobid"), self._cell("jobidraw" if "jobidraw" in self._places else "jobid")
        sluid = pl.coalesce(self._cell(name).replace("", None) for name in ("originalsluid", "sluid"))
        rows = bulk_times.with_fitting_times(rows.filter("is_clean", job.is_unique(), shown.is_unique()), self._timing)
        has_plain_id = pl.all_horizontal(each.str.contains("^[0-9]+([_+][0-9]+)?$") for each in (shown, job))
        return rows.filter(has_plain_id).select(
            *("line", "submit_time", "start_time", "end_time"),
            *(self._cell(field).replace("", None).alias(name) for name, field in COPIED.items()),
            job=job,
            attempt=pl.coalesce("submit_time", "start_time"),
            shown_as=pl.when(shown != job).then(shown),
            workload=pl.when(~sluid.str.to_lowercase().is_in(list(values.NOTHING))).then(sluid),
            kind_of_row=self._kind_of_row(),
        )

    def _kind_of_row(self) -> pl.Expr:
        """Of a list of resources only the GPUs matter, and whether it is empty or was cut short."""
        resources = (self._cell(name) for name in ("alloctres", "reqtres") if name in self._places)
        return pl.concat_str(
            *(self._cell(name) for name in INTERPRETED + ALLOCATED if name in self._places),
            *(each.str.extract_all(r"(?i)gres/[^,]*|\+$").list.join(",") for each in resources),
            self._cell("alloctres") == "",
            self._cell("jobname") == accounting.INTERACTIVE_NAME,
            pl.col("start_time").is_null(),
            separator="\n",
        )

    def _records(self, rows: pl.DataFrame, lines: list[Line]) -> tuple[pl.DataFrame, pl.DataFrame]:
        if len(self._templates) > MOST_TEMPLATES:
            self._templates.clear()
        templates = {}
        for kind, line in rows.group_by("kind_of_row").agg(pl.col("line").min()).iter_rows():
            if kind not in self._templates:
                self._templates[kind] = self._template(lines[line - lines[0][0]])
            if template := self._templates[kind]:
                templates[kind] = template
        jobs = records.as_frame(Job, (each.job for each in templates.values()))
        grants = records.as_frame(Grant, (grant for each in templates.values() for grant in each.grants))
        of_grants = [kind for kind, each in templates.items() for _ in each.grants]
        return _filled(jobs, list(templates), rows), _filled(grants, of_grants, rows)

    def _template(self, line: Line) -> ImportedAttempt | None:
        """None for a row that needs a note or a refusal, or whose grants do not simply last as long as its job."""
        entry = self._read(SheetRow(line[0], [cell.strip() for cell in line[1].split(self._sheet.separator)]))
        if isinstance(entry, Problem) or (entry.job.gpu_model and not entry.job.gpus):
            return None
        return entry if all(grant.end_time == entry.job.end_time for grant in entry.grants) else None


def _filled(templates: pl.DataFrame, kinds: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    """A copy of its templates for each row, with the row's own values. A job that never ran has no start."""
    own = [name for name in rows.columns if name in templates.columns]
    copies = templates.select(pl.exclude(own), ran=pl.col("start_time").is_not_null())
    copies = copies.with_columns(kind_of_row=pl.Series(kinds, dtype=pl.String))
    joined = rows.select("line", "kind_of_row", *own).join(copies, "kind_of_row", maintain_order="left")
    return joined.with_columns(start_time=pl.when("ran").then("start_time")).drop("kind_of_row", "ran")
