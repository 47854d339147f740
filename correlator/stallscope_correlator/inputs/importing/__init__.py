"""Imports past jobs and lists of nodes from files. See docs/schedulers.md."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

import polars as pl

from stallscope_collector.clock import DAY
from stallscope_correlator.common.parsing.times import Order, TimeReader
from stallscope_correlator.common.records.jobs import Grant, Job

NO_CLUSTER = ""
"""A placeholder. Merging replaces it with a stored job's cluster, or the default."""


@dataclass(frozen=True)
class Options:
    zone: tzinfo | None = None
    date_order: Order | None = None
    cluster: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """The heading for each role that the user named."""


class ImportedAttempt(NamedTuple):
    """One attempt, and where it stands in its file."""

    line: int
    job: Job
    grants: list[Grant]


class Problem(NamedTuple):
    line: int
    reason: str


@dataclass
class FileResult:
    """The result of importing one file."""

    unit: str = "line"
    """What `ImportedAttempt.line` and `Problem.line` count."""
    jobs: int = 0
    gpu_seconds: float = 0
    days: set[int] = field(default_factory=set)
    """Those on or next to which its jobs held GPUs, counted from 1970."""
    nodes: int = 0
    node_gpus: float = 0
    refused: int = 0
    steps: int = 0
    last_time: int = 0
    """The latest moment that any of its rows shows."""
    is_from_slurm: bool = False
    needed_zone: bool = False
    """Whether it has times that name no zone."""
    earlier_zone: tzinfo | None = None
    """The other zone in which the same file was imported before."""
    notes: Counter[str] = field(default_factory=Counter)
    """What was assumed, and for how many rows."""
    first_lines: dict[str, int] = field(default_factory=dict)

    def add(self, jobs: int, grants: pl.DataFrame) -> None:
        """Count jobs that were stored. Each grant has an end here."""
        start, end = pl.col("start_time"), pl.col("end_time")
        self.jobs += jobs
        self.gpu_seconds += grants.select((pl.col("gpus") * (end - start)).sum()).item()
        # Importing again may have moved or shortened a job.
        for first, last in grants.select(start // DAY - 1, end // DAY + 1).drop_nulls().unique().iter_rows():
            self.days.update(range(first, last + 1))

    def note(self, text: str, line: int | None = None) -> None:
        self.notes[text] += 1
        if line:
            self.first_lines.setdefault(text, line)

    def note_zone(self, reader: TimeReader, options: Options) -> None:
        self.needed_zone = reader.assumed_zone
        if reader.assumed_zone and not options.zone:
            self.note("Times without a zone were read as UTC. If they are not, import again with --timezone")
