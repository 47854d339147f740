"""Follows Slurm and Kubernetes. Each has a module that sets `SCHEDULER`, and turns a poll into records."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

import msgspec

from stallscope_correlator.common.records.clusters import NodeState, Reservation
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.common.settings.cluster import ClusterSettings

Settings = TypeVar("Settings", bound=ClusterSettings)


class SchedulerError(Exception):
    """The scheduler did not answer, or not in a way that can be read. The message names the cause and the fix."""


class OpenRecords(msgspec.Struct):
    """What is stored of one cluster and has not ended. It is all that a scheduler needs to carry on after a restart."""

    seen_time: int | None = None
    jobs: list[Job] = []
    grants: list[Grant] = []
    """For a job that has been suspended, also those that have ended."""


class PollResult(msgspec.Struct):
    """The result of one poll."""

    jobs: list[Job] = []
    """Every attempt that waits or runs, and those that have ended since the last poll."""
    grants: list[Grant] = []
    nodes: list[NodeState] | None = None
    """All of them, without times. None if they could not be listed."""
    reservations: list[Reservation] | None = None
    wiring: list[Wiring] | None = None
    """All of it, without times, with the source `KIND:CLUSTER`. None if the scheduler knows of none."""
    troubles: list[str] = []
    """What could not be read. While there is any, `OpenRecords.seen_time` stands still, so that nothing is skipped."""


class Scheduler(ABC, Generic[Settings]):
    kind: ClassVar[str]
    """Its key under `[correlator]`."""

    def __init__(self, settings: Settings, now: Callable[[], float]) -> None:
        self.settings = settings
        self.now = now
        self.history_s = 0
        """How far back the very first poll asks for jobs that have ended, where the scheduler keeps those."""

    @abstractmethod
    async def poll(self, known: OpenRecords) -> PollResult:
        """`known` is what is really stored: storing the last result may have failed. Raises `SchedulerError`."""

    async def close(self) -> None:
        """Close any connections."""
