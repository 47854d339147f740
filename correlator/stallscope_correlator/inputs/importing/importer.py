"""Reads files and stores what they hold, a batch at a time."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown
from stallscope_correlator.common.parsing.column_names import ColumnNames
from stallscope_correlator.common.parsing.table import Sheet
from stallscope_correlator.common.parsing.times import zone_named
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.imports import ImportedFile
from stallscope_correlator.inputs.importing import (
    FileResult,
    ImportedAttempt,
    Options,
    Problem,
    columns,
    merging,
    node_lists,
    sacct,
    squeue,
    suspensions,
)
from stallscope_correlator.inputs.importing.job_store import JobStore
from stallscope_correlator.inputs.importing.job_tables import JobTable
from stallscope_correlator.store import inbox, records
from stallscope_correlator.store.attempts import followed

RECORDS_PER_BATCH = 140_000
NO_GPU_TIME = (
    "No job held a GPU for any time. sacct shows GPUs only if AccountingStorageTRES has gres/gpu, and a column of your "
    "own can be named with --column gpus=HEADING"
)


@dataclass
class Importer:
    folder: Path
    options: Options
    report: Callable[[str], None]
    """Is called for each row that cannot be read."""
    batch_size: int = RECORDS_PER_BATCH
    _nodes: list[NodeState] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._jobs = JobStore(self.folder, self.options)

    def load(self, stream: io.BufferedReader, place: str, sha256: str | None = None) -> FileResult:
        """`sha256` is that of the whole file. A pipe has none."""
        zone, earlier = self.options.zone or UTC, records.active(self._jobs.snapshot(), ImportedFile, sha256=sha256)
        result = FileResult()
        if earlier and earlier[0].timezone != str(zone):
            result.earlier_zone = zone_named(earlier[0].timezone)

        def refuse(problem: Problem) -> None:
            result.refused += 1
            self.report(f"{place}, {result.unit} {problem.line}: {problem.reason}")

        entries = _to_last_moment(self._readable(self._read(stream, place, result, refuse), refuse), result)
        suspended: list[ImportedAttempt] = []
        while batch := merging.distinct(_take(entries, self.batch_size), refuse):
            suspended += filter(suspensions.is_unplaced, batch)
            self._jobs.merge([entry for entry in batch if not suspensions.is_unplaced(entry)], result)
        if suspended:
            self._jobs.merge(list(suspensions.placed(self._jobs.snapshot(), suspended)), result)
        if result.jobs and not result.gpu_seconds:
            result.note(NO_GPU_TIME)
        if sha256 and result.jobs and result.needed_zone:
            with inbox.recording(self.folder) as put:
                put(ImportedFile, records.as_frame(ImportedFile, [ImportedFile(sha256=sha256, timezone=str(zone))]))
        return result

    def finish(self, now: int) -> None:
        """Lists of nodes come last, because the jobs say for how long they hold."""
        if self._nodes:
            with inbox.recording(self.folder) as put:
                snapshot = self._jobs.snapshot()
                put(
                    NodeState,
                    records.as_frame(NodeState, node_lists.dated(snapshot, self._nodes, followed(snapshot), now)),
                )

    def _read(
        self, stream: io.BufferedReader, place: str, result: FileResult, refuse: Callable[[Problem], None]
    ) -> Iterable[ImportedAttempt | Problem]:
        beginning = stream.peek().removeprefix(codecs.BOM_UTF8).lstrip()
        if beginning.startswith(b"{"):
            result.unit, result.is_from_slurm = "job", True
            return sacct.json_entries(stream.read().removeprefix(codecs.BOM_UTF8), place)
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        if beginning.startswith(squeue.SCONTROL_SIGN):
            result.unit, result.is_from_slurm = "job", True
            return squeue.scontrol_entries(text.read(), self.options, result)
        sheet = Sheet(text, place, ColumnNames(columns.ROLES, self.options.columns), columns.FREE_TEXT)
        if node_lists.is_node_list(sheet):
            nodes = node_lists.read(
                sheet, self.options.cluster, merging.usual_cluster(followed(self._jobs.snapshot())), refuse
            )
            result.nodes, result.node_gpus = len(nodes), sum(node.gpus or 0 for node in nodes)
            self._nodes += nodes
            return ()
        for role in self.options.columns.keys() - sheet.columns.keys():
            found = ", ".join(map(shown, sheet.headings[:20]))
            raise UserError(f"{place} has no column {self.options.columns[role]!r} for {role}, only {found}")
        table = JobTable(sheet, place, self.options, result)
        table.store_in_bulk(partial(self._jobs.add_new, result), self.batch_size)
        return table.entries()

    def _readable(
        self, entries: Iterable[ImportedAttempt | Problem], refuse: Callable[[Problem], None]
    ) -> Iterator[ImportedAttempt]:
        for entry in entries:
            if isinstance(entry, Problem):
                refuse(entry)
            elif self.options.cluster:
                yield entry._replace(job=replace(entry.job, cluster=self.options.cluster))
            else:
                yield entry


def _take(entries: Iterator[ImportedAttempt], record_count: int) -> list[ImportedAttempt]:
    taken = []
    while record_count > 0 and (entry := next(entries, None)):
        taken.append(entry)
        record_count -= 1 + len(entry.grants)
    return taken


def _to_last_moment(entries: Iterable[ImportedAttempt], result: FileResult) -> Iterator[ImportedAttempt]:
    """A job without an end or an elapsed time counts up to the last moment that its file knows of."""
    unfinished = []
    for entry in entries:
        job = entry.job
        result.last_time = max(result.last_time, job.attempt, job.end_time or job.seen_time or 0)
        if job.gpus is None and job.gpu_model:
            result.note("Shards count as no GPU time, because accounting does not say how large they are", entry.line)
        if job.state == "unknown" and "runaway" in (job.reason or ""):
            result.note("Runaway records, which accounting never closed, end at their time limit", entry.line)
        if job.end_time is None and (job.start_time is None or job.seen_time == job.start_time):
            unfinished.append(entry)
        else:
            yield entry
    last = result.last_time
    for entry in unfinished:
        if entry.job.start_time is not None:
            result.note(f"Running jobs count until {datetime.fromtimestamp(last, UTC):%F %T} UTC", entry.line)
        yield entry._replace(job=replace(entry.job, seen_time=last))
