"""Reads the output of squeue and `scontrol show job`. Their forecasts of starts and ends are ignored."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from msgspec.structs import replace

from stallscope_correlator.common.parsing.column_names import plain
from stallscope_correlator.common.parsing.table import Sheet, SheetRow
from stallscope_correlator.common.parsing.times import TimeReader
from stallscope_correlator.inputs.importing import NO_CLUSTER, FileResult, ImportedAttempt, Options, Problem
from stallscope_correlator.inputs.importing.row_times import Times
from stallscope_correlator.inputs.schedulers.slurm import controller, scontrol, values

SCONTROL_SIGN = b"JobId="
_FIELD_OF_HEADING = {
    "jobid": "job_id",
    "state": "job_state",
    "reason": "state_reason",
    "name": "name",
    "user": "user_name",
    "account": "account",
    "partition": "partition",
    "qos": "qos",
    "nodelist": "nodes",
    "tresalloc": "tres_alloc_str",
    "trespernode": "tres_per_node",
    "tresperjob": "tres_per_job",
}
GPUS_UNKNOWN = (
    "The GPUs of some jobs are unknown, and are not in that sum: %b shows none for a job that asked with --gpus. "
    "Import them from sacct, from `scontrol --details show job`, or with squeue's field tres-alloc"
)


def is_squeue(sheet: Sheet) -> bool:
    headings = set(map(plain, sheet.headings))
    return {"jobid", "state", "nodelist"} <= headings and bool({"trespernode", "tresalloc"} & headings)


class SqueueRows:
    def __init__(self, sheet: Sheet, result: FileResult) -> None:
        self._result = result
        self._headings = [plain(heading) for heading in sheet.headings]

    def is_step(self, _row: SheetRow) -> bool:
        return False

    def entry(self, row: SheetRow, times: Times) -> ImportedAttempt:
        cells = dict(zip(self._headings[::-1], row.cells[::-1], strict=True))  # The first of each heading counts.
        if not (submit := times.submit or times.start):
            raise ValueError("it has neither a submit time nor a start time")
        job: dict[str, Any] = {field: cells.get(heading) for heading, field in _FIELD_OF_HEADING.items()}
        job |= {"submit_time": submit, "start_time": times.start, "end_time": times.end, "batch_flag": True}
        job["run_time"] = cells.get("time")
        job["node_count"] = int(cells["nodes"]) if cells.get("nodes", "").isdecimal() else None
        entry = _entry(row.line, job, knows_submit=times.submit is not None)
        if entry.job.gpus or entry.job.gpu_model or "tresalloc" in cells:
            return entry
        self._result.note(GPUS_UNKNOWN, row.line)
        nodes = list(values.nodes(job["nodes"])) if entry.job.start_time else None
        return entry._replace(job=replace(entry.job, uncounted_nodes=nodes))


def scontrol_entries(text: str, options: Options, result: FileResult) -> Iterator[ImportedAttempt | Problem]:
    reader = TimeReader(options.zone or UTC, options.date_order)
    for number, block in enumerate(scontrol.job_blocks(text), start=1):
        try:
            yield _entry(number, scontrol.job(block, lambda cell: next(iter(reader.read(cell)), None)))
        except KeyError as error:
            yield Problem(number, f"it has no {error}")
        except ValueError as error:
            yield Problem(number, str(error))
    result.note_zone(reader, options)


def _entry(line: int, listed: dict[str, Any], knows_submit: bool = True) -> ImportedAttempt:
    attempt = controller.attempt(listed)
    if attempt.state == "unknown":
        raise ValueError(f"its times cannot be trusted in the state {str(listed['job_state'])[:40]!r}")
    ran_s = values.duration(listed["run_time"] or "") or 0
    attempt.seen = attempt.start + ran_s if attempt.start else attempt.submit
    if attempt.changed:
        attempt.seen = attempt.changed + max(0, ran_s - (attempt.ran_s or 0))
    elif attempt.state == "suspended":
        attempt.ran_s = ran_s
    if attempt.start and not knows_submit:
        attempt.submit = None
    return ImportedAttempt(line, *attempt.records(NO_CLUSTER))
