import asyncio
import threading

import pytest

from stallscope_correlator.serving.web.query_pool import Limits, PoolBusyError, QueryPool
from stallscope_correlator.store.writer import open_store

ENDLESS = "SELECT sum(hash(range)) FROM range(1_000_000_000_000_000)"


@pytest.fixture
def folder(tmp_path):
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.latest["gpu01"] = 1
    return tmp_path


async def test_a_query_that_is_given_up_on_frees_its_thread_even_if_it_begins_afterwards(folder):
    readers = QueryPool(folder, Limits(at_once=1))
    began, given_up = threading.Event(), threading.Event()

    def read(views):
        began.set()
        given_up.wait()
        views.execute(ENDLESS).fetchall()

    endless = asyncio.create_task(readers.run(read))
    await asyncio.to_thread(began.wait)
    endless.cancel()
    await asyncio.wait([endless])
    given_up.set()

    assert await readers.run(lambda _: "free") == "free"


async def test_the_loop_goes_on_while_pages_are_made_and_refuses_too_many(folder):
    readers, release = QueryPool(folder, Limits(at_once=1, admitted=2)), threading.Event()
    admitted = [asyncio.create_task(readers.run(lambda _: release.wait(60))) for _ in range(2)]
    await asyncio.sleep(0)

    with pytest.raises(PoolBusyError):
        await readers.run(lambda _: None)
    release.set()

    assert await asyncio.gather(*admitted) == [True, True]
    assert await readers.run(lambda views: views.execute("SELECT 1").fetchone()) == (1,)
