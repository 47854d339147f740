"""Samples every source on each shared second, without letting one hold up another."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import Future
from typing import NamedTuple

from stallscope_collector.clock import SharedClock
from stallscope_collector.machine import Machine
from stallscope_collector.source_runner import BLOCKED, SampleResult, SourceRunner, SourceRunners
from stallscope_collector.sources import Poller, Stage
from stallscope_collector.thread_pool import DaemonThreadPool, Job
from stallscope_collector.wire import Stamped

TIMER_SLACK_S = 0.001
IN_TURN_S = 0.05
STAGE_WAIT_S = 0.2
CLOSING_S = 5


async def ticks(clock: SharedClock) -> AsyncIterator[int]:
    """Yield each second of the shared clock as it begins. One that is missed is not made up."""
    previous = None
    while True:
        tick = math.floor(clock.now()) + 1
        await asyncio.sleep(tick - clock.now() + TIMER_SLACK_S)
        if 0 <= clock.now() - tick < 0.5 and tick != previous:  # Otherwise the clock was corrected meanwhile.
            previous = tick
            yield tick


class Call(NamedTuple):
    tick: int
    machine: Machine
    outcome: asyncio.Task[SampleResult] | Future[SampleResult]


class Sampler:
    """Each source has at most one call under way."""

    def __init__(self, runners: SourceRunners, machine: Machine, stage_wait_s: float = STAGE_WAIT_S) -> None:
        self._runners = runners
        self._machine = machine
        self._stage_wait_s = stage_wait_s
        self._workers = DaemonThreadPool()
        self.running: dict[SourceRunner, Call] = {}

    async def sample(self, tick: int) -> list[Stamped]:
        """Return this tick's rows, and those of earlier calls that have ended since the last."""
        rows = self._collect(tick)
        independent = await self._start(self._runners.at(Stage.INDEPENDENT), tick)
        for stage in Stage:
            if stage != Stage.INDEPENDENT:
                await self._wait(await self._start(self._runners.at(stage), tick))
        await self._wait(independent)
        return rows + self._collect(tick)

    async def close(self) -> None:
        """Stop the pollers, and give them a moment to end their sessions."""
        polls = [call.outcome for call in self.running.values() if isinstance(call.outcome, asyncio.Task)]
        for poll in polls:
            poll.cancel()
        await asyncio.gather(*polls, return_exceptions=True)
        if closing := [
            asyncio.create_task(each.source.close()) for each in self._runners if isinstance(each.source, Poller)
        ]:
            await asyncio.wait(closing, timeout=CLOSING_S)

    def machine_for(self, runner: SourceRunner) -> Machine:
        return self._machine

    def ended(self, runner: SourceRunner, call: Call) -> None:
        """For a subclass to note."""

    async def _start(self, runners: Iterable[SourceRunner], tick: int) -> list[asyncio.Future[None]]:
        """Begin the calls that are due, and return what is worth a short wait."""
        quick = []
        for runner in [runner for runner in runners if runner not in self.running and runner.due(tick)]:
            machine = self.machine_for(runner)
            if isinstance(runner.source, Poller):
                self.running[runner] = Call(
                    tick, machine, asyncio.create_task(runner.poll(runner.source, machine, tick))
                )
            elif runner.is_slow:
                self._workers.start(self._reading(runner, machine, tick))
            else:
                quick.append(self._reading(runner, machine, tick))
        return await self._workers.start_in_turn(quick, min(IN_TURN_S, self._stage_wait_s))

    def _reading(self, runner: SourceRunner, machine: Machine, tick: int) -> Job:
        outcome: Future[SampleResult] = Future()
        self.running[runner] = Call(tick, machine, outcome)
        return lambda: outcome.set_result(runner.read(machine, tick))

    async def _wait(self, unfinished: list[asyncio.Future[None]]) -> None:
        if unfinished:
            await asyncio.wait(unfinished, timeout=self._stage_wait_s)

    def _collect(self, tick: int) -> list[Stamped]:
        rows = []
        for runner, call in list(self.running.items()):
            if done := call.outcome.done():
                self.ended(runner, self.running.pop(runner))
            if done and (runner.is_slow or not runner.overdue(call.tick, tick)):
                time = tick if runner.is_slow else call.tick
                rows += [Stamped(time, row) for row in runner.report(call.outcome.result(), time)]
            elif runner.overdue(call.tick, tick):  # What a blocked call brings back belongs to no one second.
                rows += [Stamped(tick, row) for row in runner.report(SampleResult(BLOCKED), tick)]
        return rows
