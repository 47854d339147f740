"""A day without a correlator, on an injected clock, by a node whose own clock is wrong."""

import asyncio
from contextlib import AsyncExitStack

import aiohttp
import msgspec

from stallscope_collector.clock import SharedClock
from stallscope_collector.sender import Sender
from stallscope_collector.spool import Spool
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store.query import open_views
from tests.support.alerts import until
from tests.support.commands import free_port
from tests.support.scenes import BEGAN, batches, between, judge, phase

OUTAGE_S = 86_400
CLOCK_AHEAD_S = 90


def by_the_nodes_clock(batch):
    for block in batch.tables.values():
        block.times = [time + CLOCK_AHEAD_S for time in block.times]
    return msgspec.structs.replace(batch, on_shared_clock=False)


def _results(data):
    with open_views(data) as views:
        return results(views)


async def test_the_backlog_gives_the_results_of_an_undisturbed_run(tmp_path):
    scene = between("resnet", phase("slow disk", 40))
    spool, expected = Spool(tmp_path, limit_bytes=2**30), judge(scene)
    for batch in batches(scene):
        spool.add(by_the_nodes_clock(batch))
    settings = CorrelatorSettings(tmp_path / "data", f"127.0.0.1:{free_port()}")
    now = BEGAN + len(scene)
    outage_ends = now + OUTAGE_S

    async with AsyncExitStack() as stack:

        async def sleep(seconds):
            """Each wait between attempts stands for fifty."""
            nonlocal now
            was_down, now = now < outage_ends, now + 50 * seconds
            if was_down and now >= outage_ends:
                await stack.enter_async_context(serving(settings, now=lambda: now))

        clock = SharedClock(wall=lambda: now + CLOCK_AHEAD_S, monotonic=lambda: now)
        session = await stack.enter_async_context(aiohttp.ClientSession())
        sending = asyncio.create_task(Sender(session, f"http://{settings.listen}", spool, clock, sleep).run())
        while len(spool) and not sending.done():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        sending.cancel()
        # After a cycle in the middle of the backlog, the rest is left to a rerun in the background.
        await until(lambda: _results(settings.data) == expected)

    with open_views(settings.data) as views:
        assert views.sql("SELECT count(*), count(DISTINCT time) FROM gpu").fetchall() == [(len(scene), len(scene))]
        found = results(views)
    assert found == expected
    assert (len(found.stalls), spool.lost.total()) == (1, 0)
