"""Reads the rows of a table of jobs that is not Slurm's: a trace, another scheduler's export, or a spreadsheet."""

import re
from collections import Counter
from functools import lru_cache

from stallscope_collector import hostlist
from stallscope_correlator.common.parsing import hosts, numbers, shown
from stallscope_correlator.common.parsing.column_names import plain
from stallscope_correlator.common.parsing.table import Sheet, SheetRow
from stallscope_correlator.common.records.jobs import Grant, Job, JobState
from stallscope_correlator.inputs.importing import NO_CLUSTER, ImportedAttempt
from stallscope_correlator.inputs.importing.row_times import Times

MOST_GPUS = 1_000_000
_WORDS: dict[JobState, str] = {
    "pending": "pending queued waiting held pd",
    "running": "running active completing r",
    "suspended": "suspended",
    "completed": "completed complete succeeded success done finished pass passed ok cd",
    "failed": "failed fail failure error f",
    "cancelled": "cancelled canceled killed aborted deleted stopped ca",
    "timeout": "timeout timedout deadline to",
    "out_of_memory": "outofmemory oom oomkilled",
    "node_fail": "nodefail nodefailure bootfail nf",
    "preempted": "preempted evicted pr",
    "requeued": "requeued rq",
}
_STATES = {word: state for state, words in _WORDS.items() for word in words.split()}
_COUNT_AND_MODEL = re.compile(r"([\d.,]{1,9}) ?(?:gpus?|[x\u00d7] ?(\S.*))|(?:gres/)?gpu(?::([^:=]+))?[:=](\d+)", re.I)


class JobRows:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._previous = ""
        self._same_names: Counter[tuple[str, int]] = Counter()

    def is_step(self, row: SheetRow) -> bool:
        """Slurm lists `7.batch` and `7.0` under job 7, with the same GPUs."""
        job, _, step = self._cells(row).get("job", "").partition(".")
        if step in ("batch", "extern") or (step.isdecimal() and job == self._previous):
            return True
        self._previous = "" if step else job
        return False

    def entry(self, row: SheetRow, times: Times) -> ImportedAttempt:
        cells = self._cells(row)
        state, start, end = _state_and_times(_state(cells.get("state", "")), times)
        if (attempt := start if times.submit is None else times.submit) is None:
            raise ValueError("it has neither a submit time nor a start time")
        nodes, node_count = self._nodes(cells)
        gpus, model = self._gpus(cells, node_count)
        job = Job(
            cluster=cells.get("cluster", NO_CLUSTER),
            job=self._id(cells, attempt),
            attempt=attempt,
            state=state,
            name=cells.get("name"),
            owner=cells.get("owner"),
            team=cells.get("team"),
            partition=cells.get("partition"),
            qos=cells.get("qos"),
            submit_time=times.submit,
            start_time=start,
            end_time=end,
            seen_time=None if end is not None else attempt if start is None else start + (times.elapsed or 0),
            gpus=gpus,
            gpu_model=cells.get("gpu_model", model),
            node_count=node_count,
        )
        return ImportedAttempt(row.line, job, _grants(job, nodes or (None,)))

    def _cells(self, row: SheetRow) -> dict[str, str]:
        return {
            role: cell for role, place in self._sheet.columns.items() if not numbers.blank(cell := row.cells[place])
        }

    def _id(self, cells: dict[str, str], attempt: int) -> str:
        """Without ids, the jobs of one sweep have the same name and time, so they are numbered."""
        if "job" in self._sheet.columns:
            if "job" not in cells:
                raise ValueError("it has no job id")
            return re.sub(r"^(\d+)[.,]0$", r"\1", cells["job"])
        name = "/".join(cells[role] for role in ("team", "owner", "name") if role in cells) or "job"
        self._same_names[name, attempt] += 1
        return name if (count := self._same_names[name, attempt]) == 1 else f"{name}#{count}"

    def _nodes(self, cells: dict[str, str]) -> tuple[tuple[str, ...], int | None]:
        """A column called `nodes` holds their names or their number."""
        listed, count = cells.get("nodes", ""), cells.get("node_count", "")
        if re.fullmatch(r"\d{1,4}([.,]0)?", listed):
            listed, count = "", count or listed
        nodes = _hosts(listed)
        return nodes, len(nodes) or (self._amount(count) if count else None) or None

    def _amount(self, cell: str) -> int:
        if (count := numbers.number(cell, self._sheet.separator)) > hostlist.MOST_NAMES:
            raise ValueError(f"{shown(cell)} is too many nodes")
        return round(count)

    def _gpus(self, cells: dict[str, str], node_count: int | None) -> tuple[float, str | None]:
        if not (cell := cells.get("gpus") or cells.get("gpus_per_node")):
            raise ValueError("it has no GPU count: write 0 for a job without GPUs")
        gpus, model = gpu_count(cell, self._sheet.separator)
        if "gpus" not in cells:
            if not node_count:
                raise ValueError("it has GPUs per node, but no nodes")
            gpus *= node_count
        if gpus and "gpu_milli" in cells:
            gpus *= numbers.number(cells["gpu_milli"], self._sheet.separator) / 1000
        return gpus, model


def gpu_count(cell: str, separator: str) -> tuple[float, str | None]:
    """The count and the model in `8`, `8 x A100` or `gpu:a100:8`."""
    found = _COUNT_AND_MODEL.fullmatch(cell)
    count, model = (found[1] or found[4], found[2] or found[3]) if found else (cell, None)
    try:
        if (gpus := numbers.number(count, separator)) > MOST_GPUS:
            raise ValueError(f"{shown(cell)} is over {MOST_GPUS:,}")
    except ValueError as error:
        raise ValueError(f"its GPU count {error}") from None
    return gpus, model


@lru_cache(256)
def _hosts(cell: str) -> tuple[str, ...]:
    return () if plain(cell) == "noneassigned" else hosts.listed(cell)


@lru_cache(1024)
def _state(cell: str) -> JobState | None:
    """None for an empty cell."""
    return _STATES.get(plain(cell.lower().partition(" by ")[0]), "unknown") if cell else None


def _state_and_times(state: JobState | None, times: Times) -> tuple[JobState, int | None, int | None]:
    """The state, start and end that agree with each other."""
    submit, start, end, elapsed = times
    if start is None and end is not None and elapsed:
        start = end - elapsed
    if state == "pending" or (state == "suspended" and start is None):
        return "pending" if end is None else "cancelled", None, end
    if start is None:
        if state in ("running", "completed") or elapsed:
            raise ValueError("it ran, but has no start time")
        if state is None and end is None:
            return "pending", None, None
        return state or "cancelled", None, end or submit
    if end is None and state == "suspended" and elapsed is not None:
        return "suspended", start, None
    if end is None and (state == "running" or (state is None and elapsed is None)):
        return "running", start, None
    if end is None and elapsed is None:
        raise ValueError("it is not running, but has neither an end nor a duration")
    if (end := start + (elapsed or 0) if end is None else end) < start:
        raise ValueError("it ends before it starts")
    return "unknown" if state is None or state in ("running", "suspended") else state, start, end


def _grants(job: Job, nodes: tuple[str | None, ...]) -> list[Grant]:
    if job.start_time is None or not job.gpus:
        return []
    return [
        Grant(
            cluster=job.cluster,
            job=job.job,
            attempt=job.attempt,
            node=node,
            gpus=job.gpus / len(nodes),
            start_time=job.start_time,
            end_time=job.seen_time if job.state == "suspended" else job.end_time,
        )
        for node in nodes
    ]
