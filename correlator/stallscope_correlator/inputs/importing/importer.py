"""Reads files and stores what they hold, a batch at a time."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from stallscope_collector.clock import DAY
from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown
from stallscope_correlator.common.parsing.column_names import ColumnNames
from stallscope_correlator.common.parsing.table import Sheet
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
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
)
from stallscope_correlator.inputs.importing.job_tables import JobTable
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.attempts import followed
from stallscope_correlator.store.database import Snapshot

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
    """Is told of each row that cannot be read."""
    batch_size: int = RECORDS_PER_BATCH
    _nodes: list[NodeState] = field(default_factory=list)

    def load(self, stream: io.BufferedReader, place: str) -> FileResult:
        outcome = FileResult()

        def refuse(problem: Problem) -> None:
            outcome.refused += 1
            self.report(f"{place}, {outcome.unit} {problem.line}: {problem.reason}")

        entries = _to_last_moment(self._readable(self._read(stream, place, outcome, refuse), refuse), outcome)
        while batch := merging.distinct(_take(entries, self.batch_size), refuse):
            self._store(batch, outcome)
        if outcome.jobs and not outcome.gpu_seconds:
            outcome.note(NO_GPU_TIME)
        return outcome

    def finish(self, now: int) -> None:
        """Lists of nodes come last, because the jobs say for how long they hold."""
        if self._nodes:
            with inbox.recording(self.folder) as put:
                snapshot = self._snapshot()
                put(
                    NodeState,
                    records.as_frame(NodeState, node_lists.dated(snapshot, self._nodes, followed(snapshot), now)),
                )

    def _read(
        self, stream: io.BufferedReader, place: str, outcome: FileResult, refuse: Callable[[Problem], None]
    ) -> Iterable[ImportedAttempt | Problem]:
        beginning = stream.peek().removeprefix(codecs.BOM_UTF8).lstrip()
        if beginning.startswith(b"{"):
            outcome.unit = "job"
            return sacct.json_entries(stream.read().removeprefix(codecs.BOM_UTF8), place)
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        if beginning.startswith(squeue.SCONTROL_SIGN):
            outcome.unit = "job"
            return squeue.scontrol_entries(text.read(), self.options, outcome)
        sheet = Sheet(text, place, ColumnNames(columns.ROLES, self.options.columns), columns.FREE_TEXT)
        if node_lists.is_node_list(sheet):
            nodes = node_lists.read(
                sheet, self.options.cluster, merging.usual_cluster(followed(self._snapshot())), refuse
            )
            outcome.nodes, outcome.node_gpus = len(nodes), sum(node.gpus or 0 for node in nodes)
            self._nodes += nodes
            return ()
        for role in self.options.columns.keys() - sheet.columns.keys():
            found = ", ".join(map(shown, sheet.headings[:20]))
            raise UserError(f"{place} has no column {self.options.columns[role]!r} for {role}, only {found}")
        return JobTable(sheet, place, self.options, outcome).entries()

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

    def _store(self, batch: list[ImportedAttempt], outcome: FileResult) -> None:
        """Each batch is published before the next is compared with what is stored."""
        with inbox.recording(self.folder) as put:
            snapshot = self._snapshot()
            entries = merging.merged(snapshot, batch, followed(snapshot), self.options.zone, outcome)
            put(Job, records.as_frame(Job, (entry.job for entry in entries)))
            put(Grant, records.as_frame(Grant, (grant for entry in entries for grant in entry.grants)))
        outcome.jobs += len(batch)
        for _, job, grants in batch:
            if grants:
                start, end = job.start_time or 0, job.end_time or job.seen_time or 0
                outcome.gpu_seconds += (end - start) * sum(grant.gpus for grant in grants)
                # Importing again may have moved or shortened the job.
                outcome.days.update(range(start // DAY - 1, end // DAY + 2))

    def _snapshot(self) -> Snapshot:
        begun = (self.folder / manifest.NAME).exists()
        return Snapshot(self.folder, manifest.read(self.folder) if begun else manifest.Manifest(manifest.VERSION))


def _take(entries: Iterator[ImportedAttempt], record_count: int) -> list[ImportedAttempt]:
    taken = []
    while record_count > 0 and (entry := next(entries, None)):
        taken.append(entry)
        record_count -= 1 + len(entry.grants)
    return taken


def _to_last_moment(entries: Iterable[ImportedAttempt], outcome: FileResult) -> Iterator[ImportedAttempt]:
    """A job without an end or an elapsed time counts up to the last moment that its file knows of."""
    last, unfinished = 0, []
    for entry in entries:
        job = entry.job
        last = max(last, job.attempt, job.end_time or job.seen_time or 0)
        if job.gpus is None and job.gpu_model:
            outcome.note("Shards count as no GPU time, because accounting does not say how large they are", entry.line)
        if job.state == "unknown" and "runaway" in (job.reason or ""):
            outcome.note("Runaway records, which accounting never closed, end at their time limit", entry.line)
        if job.end_time is None and (job.start_time is None or job.seen_time == job.start_time):
            unfinished.append(entry)
        else:
            yield entry
    for entry in unfinished:
        if entry.job.start_time is not None:
            outcome.note(f"Running jobs count until {datetime.fromtimestamp(last, UTC):%F %T} UTC", entry.line)
        yield entry._replace(job=replace(entry.job, seen_time=last))
