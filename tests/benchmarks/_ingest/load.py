"""Sends as agents do: each node on its own connection, and all of them just after every fifth second."""

import asyncio
import time
from collections import defaultdict, deque
from contextlib import AsyncExitStack, asynccontextmanager
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
import numpy as np

from stallscope_collector.batcher import BATCH_S

AFTER_THE_TICK_S = 0.1


class Cost(NamedTuple):
    cores: float
    peak_mb: float
    median_s: float
    p99_s: float
    """From when a batch was due to its acknowledgement."""


@asynccontextmanager
async def connected(server, names):
    """Give a function that sends one body or None for each node, and returns when each was acknowledged."""

    unsent = defaultdict(deque)

    async def post(session, body):
        """Backfill that is told to wait goes first in the next round, as from an agent's spool."""
        (spool := unsent[session]).extend([body] if body else [])
        while spool:
            async with session.post(server.url + server.write_path, data=spool[0], raise_for_status=False) as reply:
                await reply.read()
            if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
                break
            reply.raise_for_status()
            spool.popleft()
        return time.time()

    async with AsyncExitStack() as stack:
        sessions = []
        for name in names:  # Agents are not all started in the same instant, and stay connected.
            connector = aiohttp.TCPConnector(ssl=server.tls or True, keepalive_timeout=600)
            session = aiohttp.ClientSession(connector=connector, headers=server.headers(name), raise_for_status=True)
            sessions.append(await stack.enter_async_context(session))
            await (await session.get(server.url + server.greeting_path)).read()
        yield lambda bodies: asyncio.gather(*(post(*pair) for pair in zip(sessions, bodies, strict=True)))
    if longest := max(map(len, unsent.values()), default=0):
        print(f"{sum(map(len, unsent.values()))} batches were still deferred at the end, up to {longest} of one node")


async def paced(server, names, rounds, warm_up, clock_from=None):
    """The cost of the rounds after the first `warm_up`. An injected clock starts from `clock_from` as they begin."""
    delays, marks = [], []

    async def mark_next_period():
        await asyncio.sleep(due + BATCH_S - time.time())
        marks.append(server.cpu_s())

    async with connected(server, names) as send:
        began = int(time.time()) // BATCH_S * BATCH_S + BATCH_S
        due = began + AFTER_THE_TICK_S
        if clock_from:
            server.set_clock(clock_from, began)
        for bodies in rounds:
            await mark_next_period()
            due += BATCH_S
            delays.append(np.array(await send(bodies)) - due)
        await mark_next_period()
    # By the data's time, so that a server gains nothing from falling behind.
    cores = (marks[-1] - marks[warm_up]) / (len(delays) - warm_up) / BATCH_S
    return Cost(cores, server.memory_mb(), *np.percentile(delays[warm_up:], [50, 99]))
