"""Reads sacct's text and JSON with the Slurm package's parser, so that an import agrees with a followed cluster."""

from collections.abc import Iterator

import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing.column_names import plain
from stallscope_correlator.common.parsing.table import Sheet, SheetRow
from stallscope_correlator.inputs.importing import NO_CLUSTER, ImportedAttempt, Problem
from stallscope_correlator.inputs.importing.row_times import Times
from stallscope_correlator.inputs.schedulers.slurm import accounting

_FIELD_OF_ROLE = {
    "job": "jobid",
    "name": "jobname",
    "cluster": "cluster",
    "owner": "user",
    "team": "account",
    "partition": "partition",
    "qos": "qos",
    "state": "state",
    "nodes": "nodelist",
}


class SacctRows:
    def __init__(self, sheet: Sheet) -> None:
        self._job = sheet.columns["job"]
        self.places = {plain(heading): place for place, heading in enumerate(sheet.headings)}
        self.places |= {name: sheet.columns[role] for role, name in _FIELD_OF_ROLE.items() if role in sheet.columns}

    def is_step(self, row: SheetRow) -> bool:
        return "." in row.cells[self._job]

    def entry(self, row: SheetRow, times: Times) -> ImportedAttempt:
        fields = {name: row.cells[place] for name, place in self.places.items()}
        if fields["jobid"].endswith("+") or fields.get("nodelist", "").endswith("+"):
            raise ValueError("sacct has cut a cell short, so export with --parsable2")
        if times.start is None and times.end and times.elapsed:
            times = times._replace(start=times.end - times.elapsed)
        for name, value in zip(("submit", "start", "end", "elapsedraw"), times, strict=True):
            fields[name] = "" if value is None else str(value)
        if not (records := accounting.from_fields(fields, NO_CLUSTER, int)):
            raise ValueError("its JobID and JobIDRaw disagree")
        return ImportedAttempt(row.line, *records)


class _Export(msgspec.Struct):
    jobs: list[msgspec.Raw]


def json_entries(content: bytes, place: str) -> Iterator[ImportedAttempt | Problem]:
    """Jobs are decoded one at a time, because as objects they take many times the size of the file."""
    try:
        jobs = msgspec.json.decode(content, type=_Export).jobs
    except (ValueError, RecursionError) as error:
        raise UserError(f"{place} is not the output of `sacct --json`: {error}") from None
    for number, job in enumerate(jobs, start=1):
        try:
            yield ImportedAttempt(
                number, *accounting.from_json(msgspec.json.decode(bytes(job).decode(errors="replace")), NO_CLUSTER)
            )
        except (ValueError, RecursionError) as error:
            yield Problem(number, str(error))
