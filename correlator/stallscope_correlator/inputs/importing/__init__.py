"""History from files: `sacct` text or JSON, a table of jobs, or a list of nodes. See docs/importing.md."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

from stallscope_correlator.common.parsing.times import Order, TimeReader
from stallscope_correlator.common.records.jobs import Grant, Job

NO_CLUSTER = ""
"""Stands in a record until the stored jobs have had their say."""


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
    """What came of one file."""

    unit: str = "line"
    """What `ImportedAttempt.line` and `Problem.line` count."""
    jobs: int = 0
    gpu_seconds: float = 0
    days: set[int] = field(default_factory=set)
    """Those on or next to which its jobs held GPUs, counted from 1970."""
    nodes: int = 0
    node_gpus: float = 0
    refused: int = 0
    notes: Counter[str] = field(default_factory=Counter)
    """What was assumed, and for how many rows."""
    first_lines: dict[str, int] = field(default_factory=dict)

    def note(self, text: str, line: int | None = None) -> None:
        self.notes[text] += 1
        if line:
            self.first_lines.setdefault(text, line)

    def note_zone(self, reader: TimeReader, options: Options) -> None:
        if reader.assumed_zone and not options.zone:
            self.note("Times without a zone were read as UTC. If they are not, import again with --timezone")
