"""An hour without the correlator, on an injected clock, after which every agent comes back at once.

The agents are real spools and senders, in this process. Each batch has a numbered row, and a few nodes run a job that
is cut together from real recordings: it stalls in the gap, and is stalled again when the correlator returns.
"""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from typing import NamedTuple

import aiohttp
from msgspec.structs import replace

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock
from stallscope_collector.sender import Sender
from stallscope_collector.spool import Spool
from stallscope_collector.tables.agent import AgentHealth
from stallscope_correlator.common.settings.ingest import IngestSettings
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store import manifest
from stallscope_correlator.store.query import open_views
from tests.delivery.rig import HURRIED_S, IDLE_S
from tests.delivery.rig.account import Account, balance
from tests.support.alerts import until
from tests.support.scenes import BEGAN, WORKLOAD, batches, edit, judge, phase

BEFORE_S, OUTAGE_S, LONGEST_AFTER_S, BATCH_S = 60, 3600, 600, 5
BACKLOG_BATCH_S = 120
"""One process could not send a whole fleet's hour in batches of five seconds."""
BACK_S = BEFORE_S + OUTAGE_S
STALLS = (600, 660), (BACK_S - 300, BACK_S - 240), (BACK_S - 40, BACK_S + LONGEST_AFTER_S)
BACKLOG_LET_IN = 0.4
"""The share of it that the log may hold."""


class Outcome(NamedTuple):
    account: Account
    told_to_wait: int
    all_live_s: float
    all_in_s: float


class Agent(Spool):
    def __init__(self, folder, node, scene):
        (folder / node).mkdir()
        super().__init__(folder / node, limit_bytes=2**30)
        self.node, self.scene = node, scene
        self.made, self.made_until, self.made_bytes = 0, 0, 0
        self.acknowledged = []

    def sample_until(self, end, seconds_each):
        for start in range(self.made_until, end, seconds_each):
            tables = wire.pack([wire.Stamped(BEGAN + start + seconds_each, AgentHealth(spooled_batches=self.made))])
            for batch in batches(self.scene[start : start + seconds_each], self.node, seconds_each):
                tables |= {name: replace(b, times=[t + start for t in b.times]) for name, b in batch.tables.items()}
            self.add(batch := wire.Batch(self.node, "boot", self.made, tables))
            self.made, self.made_bytes = self.made + 1, self.made_bytes + len(wire.encode(batch))
        self.made_until = end

    def remove(self, number):
        super().remove(number)
        self.acknowledged.append(number)


async def outage(rig, nodes, jobs, jobs_from_s, beat_s):
    """Five seconds of the clock take `beat_s`, or more if the agents or the correlator fall behind."""
    agents = [Agent(rig.spool, f"n{n}", _scene(n, jobs_from_s) if n <= jobs else []) for n in range(1, nodes + 1)]
    _sample(rig, agents, BEFORE_S, BEFORE_S)
    rig.start_correlator(HURRIED_S)
    async with _Sending(rig, agents, beat_s):
        await until(lambda: not any(agents) and manifest.read(rig.data).analysed_until)
    rig.kill()

    _sample(rig, agents, BACK_S, BACKLOG_BATCH_S)
    _sample(rig, agents, BACK_S + BATCH_S, BATCH_S)
    ingest = IngestSettings(backfill_mib=sum(agent.made_bytes for agent in agents) * BACKLOG_LET_IN / 2**20)
    rig.start_correlator(IDLE_S, ingest=ingest)
    began = time.monotonic()
    async with _Sending(rig, agents, beat_s) as sending:
        await until(lambda: all(len(agent.acknowledged) > 1 for agent in agents))
        all_live_s = time.monotonic() - began
        assert all(agent.acknowledged[1] == agent.made for agent in agents), "live data did not go first"
        told_to_wait = await _held_back(rig, agents, sending)
        rig.kill()
        await asyncio.to_thread(rig.start_correlator, beat_s / BATCH_S, ingest=ingest)
        await _worked_off(rig, agents, sending)
    await until(lambda: _is_analysed(rig, BEGAN + agents[0].made_until), patience_s=600)
    all_in_s = time.monotonic() - began
    rig.kill()

    assert min(_paged(rig)) >= STALLS[-1][0] - 3, "somebody was paged for the past"
    _compare_with_an_undisturbed_run(rig, agents[:jobs])
    return Outcome(_account(rig, agents), told_to_wait, all_live_s, all_in_s)


async def _held_back(rig, agents, sending):
    """A correlator whose work stands still takes live batches, and only so much backlog."""
    await until(lambda: asyncio.to_thread(rig.metric, "batches_total", code="429"))
    await sending.beat()
    assert any(agents), "the backlog was not paced"
    return int(rig.metric("batches_total", code="429"))


async def _worked_off(rig, agents, sending):
    """Until the stall that still goes on is paged, which shows that a page was possible."""
    while any(agents) or manifest.read(rig.data).reruns or not _paged(rig):
        end = agents[0].made_until
        assert end < BACK_S + LONGEST_AFTER_S, "the backlog never came in, or nobody was paged"
        await until(lambda end=end: manifest.read(rig.data).analysed_until >= BEGAN + end - 4 * BATCH_S)
        await sending.beat()


class _Sending(AsyncExitStack):
    def __init__(self, rig, agents, beat_s):
        super().__init__()
        self._rig, self._agents, self._beat_s = rig, agents, beat_s

    async def __aenter__(self):
        session = await self.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
        self._senders = [
            Sender(session, self._rig.url, agent, SharedClock(self._now, self._now), self._sleep)
            for agent in self._agents
        ]
        for sender in self._senders:
            self.callback(asyncio.create_task(sender.run()).cancel)
        return self

    async def beat(self):
        """Live batches must get through, however much backlog waits."""
        began, end = time.monotonic(), self._agents[0].made_until
        await asyncio.to_thread(_sample, self._rig, self._agents, end + BATCH_S, BATCH_S)
        for sender in self._senders:
            sender.spooled.set()
        await until(lambda: all(agent.made in agent.acknowledged for agent in self._agents))
        await asyncio.sleep(began + self._beat_s - time.monotonic())

    def _now(self):
        return self._rig.tally.now

    async def _sleep(self, seconds):
        await asyncio.sleep(seconds * self._beat_s / BATCH_S)


def _sample(rig, agents, end, seconds_each):
    rig.tally.now = BEGAN + end
    for agent in agents:
        agent.sample_until(end, seconds_each)


def _scene(job, from_s):
    """A minute of each phase is made once, and used again and again."""
    own = {table: {"workload": f"{WORKLOAD}{job}"} for table in ("gpu_holder", "cgroup", "tasks")}
    healthy, stalled = (edit(phase(name, 60), **own) for name in ("resnet", "slow disk"))
    seconds = range(from_s, BACK_S + LONGEST_AFTER_S)
    return [[]] * from_s + [
        (stalled if any(start <= t < end for start, end in STALLS) else healthy)[t % 60] for t in seconds
    ]


def _is_analysed(rig, end):
    now = manifest.read(rig.data)
    waiting = now.unanalysed_from, now.reruns, *rig.data.glob("log/*")
    return now.analysed_until == end and not any(waiting)


def _paged(rig):
    """The second in which each incident began that anyone was told of."""
    with open_views(rig.data) as views:
        told = views.sql("SELECT epoch(start_time) FROM incidents WHERE notified_time IS NOT NULL").fetchall()
    return [start - BEGAN for (start,) in told]


def _compare_with_an_undisturbed_run(rig, agents):
    first, *others = agents
    end = first.made_until
    undisturbed = judge(first.scene[:end], **{agent.node: agent.scene[:end] for agent in others})
    with open_views(rig.data) as views:
        found = results(views)
    assert len(undisturbed.stalls) == sum(bool(first.scene[start]) for start, _ in STALLS) * len(agents)
    assert found.stalls == undisturbed.stalls, (found.stalls, undisturbed.stalls)
    booked, expected = ({state: round(s, 3) for state, s in each.gpu_seconds.items()} for each in (found, undisturbed))
    assert booked == expected, (booked, expected)


def _account(rig, agents):
    with open_views(rig.data) as views:
        stored = Counter(views.sql("SELECT node, spooled_batches FROM agent").fetchall())
    produced = {(agent.node, number) for agent in agents for number in range(agent.made)}
    return balance(produced, stored, pending=set(), dropped=sum(agent.lost.total() for agent in agents))
