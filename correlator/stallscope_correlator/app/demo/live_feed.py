"""Simulates the agents and the scheduler: batches go over HTTP, and records through the inbox."""

import asyncio
import logging
import uuid
from collections.abc import Callable
from pathlib import Path

import aiohttp

from stallscope_collector import wire
from stallscope_collector.address import Address
from stallscope_collector.errors import UserError
from stallscope_collector.service import together
from stallscope_correlator.app.demo.cluster_file import PAST_S, DemoCluster
from stallscope_correlator.app.demo.records import by_kind, scheduler_records
from stallscope_correlator.common.records import Record
from stallscope_correlator.simulation.output import batches
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.simulation.sensors.row_builder import BATCH_S
from stallscope_correlator.store import inbox

SPACING_S = 240
LONGEST_DRAINED_S = 300
LONGEST_BACKLOG_S = 300
"""What lies further back, as after a laptop's sleep, is never sent. It stays unmeasured."""

log = logging.getLogger(__name__)


class SimulatedAgents:
    """Faults repeat in a fixed order. Jobs that have ended are forgotten, so memory does not grow."""

    def __init__(self, demo: DemoCluster, first_fault_s: int) -> None:
        self._demo = demo
        faults = [scripted for scripted in demo.script.faults if scripted.recurs]
        self._round_s = len(faults) * SPACING_S
        self._firsts = [(scripted, first_fault_s + number * SPACING_S) for number, scripted in enumerate(faults)]
        plan = demo.plan(*(demo.recurring(scripted, first_s, self._round_s) for scripted, first_s in self._firsts))
        self._engine, self._sensors = Engine(plan), Sensors(plan)
        self._engine.second = PAST_S
        self._boot, self._sequence = uuid.uuid4().hex, 0

    @property
    def second(self) -> int:
        return self._engine.second

    def advance(self, until_s: int) -> tuple[list[Record], list[bytes]]:
        """The scheduler's records as they then stand, and each agent's batch since the last call."""
        self._kill_jobs(self._engine.second, until_s)
        self._engine.second = max(self._engine.second, until_s - LONGEST_BACKLOG_S)
        frames = self._sensors.read(self._engine.advance(until_s - self._engine.second))
        records = list(scheduler_records(self._demo, until_s))
        self._demo.schedule.forget(until_s)
        self._sequence += 1
        return records, [wire.encode(batch) for batch in batches(frames, self._boot, self._sequence)]

    def _kill_jobs(self, since_s: int, until_s: int) -> None:
        for scripted, first_s in self._firsts:
            for start_s in range(first_s, until_s, self._round_s):
                if scripted.kills_after_s is not None and since_s < start_s + scripted.kills_after_s <= until_s:
                    self._demo.kill_job(scripted, start_s, LONGEST_DRAINED_S)


async def play(demo: DemoCluster, correlator: Address, data: Path, now: Callable[[], float]) -> None:
    """The first fault begins at once."""
    fleet, unrecorded = SimulatedAgents(demo, int(now()) - demo.began), asyncio.Queue[list[Record]]()

    async def agents() -> None:
        async with aiohttp.ClientSession(f"http://{correlator}") as session:
            while True:
                if (due_s := int(now() - demo.began) // BATCH_S * BATCH_S) > fleet.second:
                    records, bodies = await asyncio.to_thread(fleet.advance, due_s)
                    unrecorded.put_nowait(records)
                    await asyncio.gather(*(_send(session, body) for body in bodies))
                await asyncio.sleep(-now() % BATCH_S)

    async def scheduler() -> None:
        """Storing records waits for the correlator's next cycle, so it runs apart from the agents."""
        while True:
            records = await unrecorded.get()
            while not unrecorded.empty():
                records += unrecorded.get_nowait()
            await asyncio.to_thread(_record, data, records)

    await together(agents, scheduler)


async def _send(session: aiohttp.ClientSession, body: bytes) -> None:
    while True:
        async with session.post(wire.BATCHES_PATH, data=body, headers={"Content-Type": wire.CONTENT_TYPE}) as reply:
            if reply.ok:
                return
            if not (wait_s := reply.headers.get("Retry-After")):
                raise UserError(f"the correlator refused a batch: {await reply.text()}")
            log.warning("the correlator put off a batch: %s", await reply.text())
        await asyncio.sleep(int(wait_s))


def _record(data: Path, records: list[Record]) -> None:
    with inbox.recording(data) as put:
        for kind, rows in by_kind(records).items():
            put(kind, rows)
