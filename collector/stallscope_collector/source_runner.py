"""Runs sources, checks their values and keeps account of their health."""

import asyncio
import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from stallscope_collector import config, plugins, sources
from stallscope_collector.machine import Machine
from stallscope_collector.machine.recording import Calls
from stallscope_collector.schema import LONGEST_LABEL, Row
from stallscope_collector.sources import (
    AbsentError,
    Interval,
    Poller,
    Reading,
    SharedState,
    Source,
    SourceError,
    Stage,
    Unparsable,
    Unreadable,
)
from stallscope_collector.tables.agent import SourceHealth

RETRY_ABSENT_S = 30

log = logging.getLogger(__name__)


class SourceStatus(NamedTuple):
    status: str
    detail: str | None = None


OK = SourceStatus("ok")
BLOCKED = SourceStatus("failing", "a read is blocked; no other is tried until it returns")


@dataclass
class SampleResult:
    health: SourceStatus = OK
    rows: list[Row] = field(default_factory=list)
    dropped_values: int = 0


class SourceRunner:
    def __init__(self, source: Source, *, quiet: bool = False) -> None:
        self.source = source
        self._quiet = quiet
        self.health: SourceStatus | None = None
        # Sources with one period are spread over it, so that a thousand BMCs are not asked in the same second.
        self._turn = Interval(source.period_s, offset_s=zlib.crc32(source.name.encode()))
        self._retry_absent = Interval(RETRY_ABSENT_S)
        self._dropped_values = 0
        self._report_due = Interval(30)
        self._log_due = Interval(600)
        self._logged: set[SourceStatus] = set()

    @property
    def is_slow(self) -> bool:
        """A slow source's rows belong to the tick in which its call ends. Others' belong to the one that began it."""
        return self.source.period_s > 1

    def due(self, tick: int) -> bool:
        turn, retry_absent = self._turn.due(tick), self._retry_absent.due(tick)
        return retry_absent if self.health and self.health.status == "absent" else turn

    def overdue(self, began: int, tick: int) -> bool:
        return abs(tick - began) >= self.source.patience_s

    def read(self, machine: Machine, tick: int) -> SampleResult:
        """Sample the source. It may block, but it never raises."""
        if isinstance(self.source, Poller):
            return asyncio.run(self.poll(self.source, machine, tick))
        readings: list[Reading] = []
        try:
            for reading in self.source.sample(machine, tick):
                readings.append(reading)
            outcome = _outcome(readings)
        except Exception as error:  # A fault in one parser must not cost the node its other sources.
            outcome = _outcome(readings, error)
        self.source.findings.remember(outcome.rows, tick)
        return outcome

    async def poll(self, poller: Poller, machine: Machine, tick: int) -> SampleResult:
        readings: list[Reading] = []
        try:
            async for reading in poller.poll(machine, tick):
                readings.append(reading)
        except Exception as error:
            return _outcome(readings, error)
        return _outcome(readings)

    def report(self, outcome: SampleResult, tick: int) -> list[Row]:
        """Return the outcome's rows, with one about the source's health if that has changed or is due."""
        self._dropped_values += outcome.dropped_values
        if not self._report_due.due(tick) and outcome.health == self.health:
            return outcome.rows
        if not self._quiet:
            self._log(outcome.health, tick)
        self.health = status, detail = outcome.health
        dropped, self._dropped_values = self._dropped_values, 0
        detail = detail and detail[:LONGEST_LABEL]
        return [
            *outcome.rows,
            SourceHealth(source=self.source.name, status=status, detail=detail, dropped_values=dropped),
        ]

    def _log(self, health: SourceStatus, tick: int) -> None:
        """Log each status only once in a while, so that a source that flaps cannot flood the log."""
        if self._log_due.due(tick):
            self._logged.clear()
        if health != (self.health or OK) and health not in self._logged:
            self._logged.add(health)
            level = logging.WARNING if health.status in ("limited", "failing") else logging.INFO
            log.log(level, "source %s is %s", self.source.name, ": ".join(filter(None, health)))


def _outcome(readings: list[Reading], error: Exception | None = None) -> SampleResult:
    """Sort what a source yielded, and judge its health by that and by what it raised."""
    rows, unseen, dropped = [], set(), 0
    for reading in readings:
        if isinstance(reading, Row):
            rows.append(reading)
            dropped += reading.drop_impossible()
        elif isinstance(reading, Unreadable):
            unseen.add(reading.detail)
        elif isinstance(reading, Unparsable):
            dropped += reading.readings
    if error:
        return SampleResult(_status_after(error), rows, dropped)
    health = SourceStatus("limited", "cannot see " + "; ".join(sorted(unseen))) if unseen else OK
    return SampleResult(health, rows, dropped)


def _status_after(error: Exception) -> SourceStatus:
    if isinstance(error, AbsentError):
        return SourceStatus("absent", str(error))
    return SourceStatus("failing", str(error) if isinstance(error, SourceError | OSError) else f"unexpected {error!r}")


class SourceRunners:
    """All the sources of one node, with those for the devices that they find."""

    def __init__(
        self,
        source_types: Sequence[type[Source]] | None = None,
        options: Mapping[str, Any] | None = None,
        bookmarks: Mapping[str, str] | None = None,
        *,
        quiet: bool = False,
    ) -> None:
        """`options` holds the `[agent.sources.NAME]` tables, as written. `quiet` keeps health out of the log."""
        found = {each.name: each for each in source_types or plugins.collect(sources.__name__, "SOURCE")}
        given = config.match_names(options or {}, found, "[agent.sources]: ", "source")
        chosen = {
            name: config.convert(given.get(name, {}), each.Options, f"[agent.sources.{name}]")
            for name, each in found.items()
        }
        self._shared = SharedState(options=chosen, bookmarks=bookmarks or {})
        self._new_runner = partial(SourceRunner, quiet=quiet)
        self._runners = {
            name: self._new_runner(each(self._shared)) for name, each in found.items() if chosen[name].enabled
        }

    def __iter__(self) -> Iterator[SourceRunner]:
        for name, device in self._shared.devices.copy().items():
            if name not in self._runners:
                self._runners[name] = self._new_runner(device)
        return iter(self._runners.values())

    def at(self, stage: Stage) -> list[SourceRunner]:
        return [runner for runner in self if runner.source.stage == stage]

    def sample_in_turn(self, machine: Machine, tick: int, calls: Calls | None = None) -> list[Row]:
        """One tick without threads, for a machine that cannot block. `calls` says how a recorded one went."""
        rows = []
        for runner in chain.from_iterable(map(self.at, Stage)):
            name = runner.source.name
            if calls and runner.is_slow and name in calls.ended:
                rows += runner.report(runner.read(machine, calls.ended[name]), tick)
            elif calls and name in calls.running:
                rows += runner.report(SampleResult(BLOCKED), tick) if runner.overdue(calls.running[name], tick) else []
            elif not (calls and runner.is_slow) and runner.due(tick):
                rows += runner.report(runner.read(machine, tick), tick)
        return rows
