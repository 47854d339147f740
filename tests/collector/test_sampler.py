import asyncio
import threading

import pytest

from stallscope_collector.clock import SharedClock
from stallscope_collector.sampler import Sampler, ticks
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources import Source, Stage
from stallscope_collector.tables.gpu import Gpu


class Gate:
    """Stands in for the machine, and keeps one source waiting until it opens."""

    def __init__(self):
        self.calls, self.opened = [], threading.Event()


class Slow(Source):
    name, stage = "slow", Stage.GPUS

    def sample(self, machine, tick):
        machine.calls.append(tick)
        machine.opened.wait()
        yield Gpu(gpu="slow", power_w=tick)


class Quick(Source):
    name, stage = "quick", Stage.WORKLOADS

    def sample(self, machine, tick):
        yield Gpu(gpu="quick", power_w=tick)


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.opened.set()


def readings(rows, name):
    """Each row's stamp, and the tick that it was read for."""
    return [(time, row.power_w) for time, row in rows if row.table == "gpu" and row.gpu == name]


def statuses(rows):
    return [(time, row.status) for time, row in rows if row.table == "source_health" and row.source == "slow"]


async def until_read(sampler, tick, name, stamp=None):
    """Time stands still at `tick` until the source has a row for `stamp`, so a busy machine changes nothing."""
    rows = []
    async with asyncio.timeout(60):
        while (stamp or tick) not in dict(readings(rows, name)):
            rows += await sampler.sample(tick)
            await asyncio.sleep(0)
    return rows


async def test_a_blocked_source_holds_up_no_other_is_called_once_and_recovers(gate):
    sampler, rows = Sampler(SourceRunners([Slow, Quick]), gate, stage_wait_s=0.02), []
    for tick in range(1, 7):
        rows += await until_read(sampler, tick, "quick")
    assert {(tick, tick) for tick in range(1, 7)} <= set(readings(rows, "quick"))
    assert (gate.calls, statuses(rows)) == ([1], [(4, "failing")])

    gate.opened.set()
    rows = await until_read(sampler, 7, "slow")
    assert (set(readings(rows, "slow")), statuses(rows)) == ({(7, 7)}, [(7, "ok")])


async def test_late_rows_keep_their_tick(gate):
    sampler = Sampler(SourceRunners([Slow]), gate, stage_wait_s=0.02)
    assert await sampler.sample(1) == []
    gate.opened.set()
    assert readings(await until_read(sampler, 3, "slow", stamp=1), "slow")[0] == (1, 1)


async def test_a_reading_too_late_to_keep_is_not_dropped_in_silence(gate):
    sampler = Sampler(SourceRunners([Slow]), gate, stage_wait_s=0.02)
    await sampler.sample(1)
    gate.opened.set()
    await asyncio.sleep(0.1)  # Lets it end between two ticks. If it has not, the outcome is the same.
    assert statuses(await until_read(sampler, 4, "slow")) == [(4, "failing"), (4, "ok")]


async def test_ticks_are_whole_seconds_neither_repeated_nor_made_up():
    # Each wait reads the clock before, for its length, and after.
    waits = [(10.999, 11.001), (10.999, 11.001), (11.999, 14.2), (14.999, 15.001)]
    times = iter([0, *(time for before, after in waits for time in (before, before, after))])
    each = ticks(SharedClock(lambda: 0, lambda: next(times)))
    assert [await anext(each), await anext(each)] == [11, 15]
