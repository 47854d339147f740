"""Spooled rows arrive with the right times, whichever clock was wrong when they were sampled."""

import aiohttp
import pytest
from aiohttp import web

from stallscope_collector import wire
from stallscope_collector.clock import HOUR, SharedClock
from stallscope_collector.clock_history import ClockHistory
from stallscope_collector.sender import Sender
from stallscope_collector.spool import Spool
from stallscope_collector.tables.gpu import Gpu
from tests.collector.nodes import START


class Site:
    """True time is `START + seconds`. Each clock is wrong by its `_error`."""

    def __init__(self, folder):
        self.folder, self.seconds, self.correlator_error, self.taken, self.runs = folder, 0, 0, [], 0

    async def answer(self, request):
        now = START + self.seconds + self.correlator_error
        if request.method == "POST":
            [time] = wire.decode(await request.read()).tables["gpu"].times
            if time > now + HOUR:
                return web.json_response({"error": "in the future"}, status=400)
            self.taken.append(time - START)
        return web.json_response({"received": now, "replied": now})

    def start_agent(self, node_error, boot="first boot"):
        booted = 0 if boot == "first boot" else self.seconds
        self.clock = SharedClock(lambda: START + self.seconds + node_error, lambda: self.seconds - booted)
        self.spool, self.history = Spool(self.folder, 2**20), ClockHistory(self.folder, boot)
        self.sender = Sender(self.session, self.url, self.spool, self.clock, history=self.history)
        self.runs += 1

    def sample(self, second):
        self.seconds = second
        rows = wire.pack([wire.Stamped(round(self.clock.now()), Gpu(gpu="GPU-a"))])
        batch = wire.Batch("n1", f"run {self.runs}", second, rows, self.clock.correction is not None)
        self.history.note(batch, self.clock.epoch)
        self.spool.add(batch)


@pytest.fixture
async def site(aiohttp_server, tmp_path):
    site, app = Site(tmp_path), web.Application()
    app.add_routes([web.get(wire.CLOCK_PATH, site.answer), web.post(wire.BATCHES_PATH, site.answer)])
    site.url = str((await aiohttp_server(app)).make_url("/"))
    async with aiohttp.ClientSession() as site.session:
        yield site


@pytest.mark.parametrize("error", [2 * HOUR, -2 * HOUR, 7, -START])
async def test_the_nodes_clock_is_set_right_and_the_agent_restarts(site, error):
    site.start_agent(error)
    site.sample(10)
    site.start_agent(0)
    site.sample(20)
    await site.sender.drain()
    assert site.taken == [20, 10]


async def test_a_backlog_from_before_a_reboot_is_dated_by_what_that_boot_learned(site):
    site.start_agent(2 * HOUR)
    site.sample(10)
    await site.sender.correlator.read_clock()
    site.sample(20)
    site.start_agent(-HOUR, "second boot")
    await site.sender.drain()
    assert site.taken == [20, 10]


async def test_the_correlators_clock_is_set_back_and_nothing_is_refused(site):
    site.correlator_error = 2 * HOUR
    site.start_agent(0)
    await site.sender.drain()
    site.sample(10)
    site.sample(20)
    site.correlator_error = 0
    await site.sender.drain()
    assert (site.taken, site.spool.lost.total()) == ([20, 10], 0)


async def test_drift_moves_no_row(site):
    site.start_agent(0)
    await site.sender.drain()
    site.sample(10)
    site.correlator_error = 4
    await site.sender.correlator.read_clock()
    await site.sender.drain()
    assert site.taken == [10]
