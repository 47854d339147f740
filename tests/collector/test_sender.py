import asyncio

import aiohttp
import pytest
from aiohttp import web

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock
from stallscope_collector.exchange import LONGEST_RETRY_S, BusyError, DeliveryError
from stallscope_collector.sender import Sender
from stallscope_collector.spool import Spool
from tests.collector.batches import batch
from tests.collector.nodes import START


class Link:
    """A sender, and a correlator 90 s ahead of it that first gives the answers in `script`."""

    def __init__(self, folder):
        self.spool, self.script, self.taken, self.sleeps = Spool(folder, 2**20), [], [], []
        self.acknowledged = asyncio.Event()

    async def answer(self, request):
        if request.method == "POST":
            if self.script and (response := await self.script.pop(0)(request)) is not None:
                return response
            self.taken.append(wire.decode(await request.read()))
            self.acknowledged.set()
        return web.json_response({"received": START + 90, "replied": START + 90})

    async def sleep(self, seconds):
        await self.pause(seconds)

    async def pause(self, seconds):
        self.sleeps.append(seconds)


def reply(status, body, **headers):
    async def answer(_):
        return web.Response(status=status, body=body, headers={"Location": wire.CLOCK_PATH} | headers)

    return answer


async def hang_up(request):
    request.transport.close()
    return web.Response()


@pytest.fixture
async def link(aiohttp_server, tmp_path):
    link, app = Link(tmp_path), web.Application()
    app.add_routes([web.get(wire.CLOCK_PATH, link.answer), web.post(wire.BATCHES_PATH, link.answer)])
    url = str((await aiohttp_server(app)).make_url("/"))
    async with aiohttp.ClientSession() as session:
        link.sender = Sender(session, url, link.spool, SharedClock(lambda: START, lambda: 0), link.sleep)
        link.spool.add(batch(1))
        yield link


async def test_the_newest_batch_always_goes_first(link):
    async def sample_meanwhile(_):
        link.spool.add(batch(5))

    async def accept(_):
        pass

    for sequence in (2, 3, 4):
        link.spool.add(batch(sequence))
    link.script = [accept, sample_meanwhile]
    await link.sender.drain()
    assert [each.sequence for each in link.taken] == [4, 3, 5, 2, 1]
    assert (len(link.spool), link.sender.delivered, link.sender.correlator.connected) == (0, 5, True)


async def test_told_to_wait_it_holds_back_the_backlog_but_no_live_batch(link):
    async def pause(seconds):
        link.sleeps.append(seconds)
        link.spool.add(batch(2))
        link.sender.spooled.set()
        await link.acknowledged.wait()
        link.acknowledged.clear()
        paused.set_result(([*link.taken], link.sender.correlator.connected))

    paused, link.pause = asyncio.Future(), pause
    link.script = [reply(429, b'{"error": "later"}', **{"Retry-After": "40"})]
    running = asyncio.create_task(link.sender.run())
    assert await asyncio.wait_for(paused, 60) == ([batch(2)], True)
    await asyncio.wait_for(link.acknowledged.wait(), 60)
    running.cancel()
    assert link.taken == [batch(2), batch(1)]
    assert [40 <= seconds <= 80 for seconds in link.sleeps] == [True]


async def test_a_forbidden_batch_is_kept_and_holds_up_neither_newer_nor_older_ones(link, caplog):
    async def forbid_some(request):
        link.script.append(forbid_some)
        is_forbidden = wire.decode(await request.read()).sequence in (2, 4)
        return web.json_response({"error": "not yours"}, status=403) if is_forbidden else None

    async def pause(_):
        if not link.taken:
            link.spool.add(batch(5))
            link.sender.spooled.set()
            await link.acknowledged.wait()
        elif len(link.taken) == 3:
            done.set()
            await asyncio.Future()

    for sequence in (2, 3, 4):
        link.spool.add(batch(sequence))
    link.script, link.pause, done = [forbid_some], pause, asyncio.Event()
    running = asyncio.create_task(link.sender.run())
    await asyncio.wait_for(done.wait(), 60)
    running.cancel()
    assert ([each.sequence for each in link.taken], len(link.spool), link.spool.lost.total()) == ([5, 3, 1], 2, 0)
    assert caplog.text.count("HTTP 403: not yours") == 1


@pytest.mark.parametrize(("asked", "waited"), [("0", 0.5), ("9" * 400, 300), ("Fri, 25 Dec 2026 10:00:00 GMT", 15)])
def test_no_retry_after_makes_it_spin_or_fall_silent(asked, waited):
    assert BusyError("later", asked).retry_s == waited


async def test_it_retries_without_a_deadline_and_complains_once(link, caplog):
    link.script = [reply(503, b'{"error": "disk full"}')] * 200
    running = asyncio.create_task(link.sender.run())
    await asyncio.wait_for(link.acknowledged.wait(), 60)
    running.cancel()
    assert (link.taken, len(link.sleeps)) == ([batch(1)], 200)
    assert link.sleeps[0] <= 0.5
    assert all(LONGEST_RETRY_S / 2 <= seconds <= LONGEST_RETRY_S for seconds in link.sleeps[5:])
    assert caplog.text.count("disk full") == 1


@pytest.mark.parametrize("status", [400, 413])
async def test_a_refused_batch_is_set_aside_and_the_rest_go_on(link, tmp_path, status):
    link.spool.add(batch(2))
    link.script = [reply(status, b'{"error": "damaged"}')]
    await link.sender.drain()
    assert (link.taken, +link.spool.lost) == ([batch(1)], {"refused": 1})
    assert [wire.decode(path.read_bytes()) for path in (tmp_path / "refused").iterdir()] == [batch(2)]


KEPT = {
    "wrong version": (reply(422, b'{"error": "wire version 1"}'), "HTTP 422: wire version 1"),
    "login page": (reply(200, b"<html>Sign in</html>"), "not a correlator"),
    "other JSON": (reply(200, b'{"ok": true}'), "not a correlator"),
    "proxy's limit": (reply(413, b"<html>Too large</html>"), "not a correlator"),
    "not UTF-8": (reply(400, b'{"error": "refus\xe9"}'), "not a correlator"),
    "redirect": (reply(302, b""), "not a correlator"),
    "hang-up": (hang_up, "."),
}


@pytest.mark.parametrize(("answer", "reason"), KEPT.values(), ids=KEPT)
async def test_any_other_answer_keeps_the_batch(link, answer, reason):
    link.script = [answer]
    with pytest.raises(DeliveryError, match=reason):
        await link.sender.drain()
    assert (link.spool.read(1), link.sender.delivered, link.sender.correlator.connected) == (batch(1), 0, False)


async def test_a_receipt_may_arrive_in_pieces(link):
    async def in_pieces(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b'{"received": 1, ')
        await asyncio.sleep(0.05)
        await response.write(b'"replied": 1}')
        return response

    link.script = [in_pieces]
    await link.sender.drain()
    assert link.sender.delivered == 1


async def test_only_batches_from_before_the_clock_was_known_are_shifted(link):
    link.spool.add(batch(2, on_shared_clock=False))
    await link.sender.drain()
    assert [(each.tables["gpu"].times, each.on_shared_clock) for each in link.taken] == [
        ([START + 92], True),
        ([START + 1], True),
    ]
