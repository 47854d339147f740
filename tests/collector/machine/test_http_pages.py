import asyncio

import pytest
from aiohttp import web

from stallscope_collector.machine import http_pages
from stallscope_collector.machine.live import LiveMachine


@pytest.fixture
async def fetch(aiohttp_server):
    async def answer(request):
        if request.path == "/moved":
            raise web.HTTPFound("/metrics")
        return web.Response(body=bytes(http_pages.LARGEST_PAGE + 1) if request.path == "/huge" else b"up 1\n")

    app = web.Application()
    app.router.add_get("/{name}", answer)
    server = await aiohttp_server(app)
    return lambda path: asyncio.to_thread(http_pages.fetch, LiveMachine(), str(server.make_url(path)))


async def test_a_page(fetch):
    assert await fetch("/metrics") == "up 1\n"


@pytest.mark.parametrize(("path", "reason"), [("/moved", "HTTP 302"), ("/huge", "larger than the limit")])
async def test_what_is_refused(path, reason, fetch):
    with pytest.raises(OSError, match=reason):
        await fetch(path)


def test_a_url_cannot_name_a_file(tmp_path):
    (page := tmp_path / "page").write_text("up 1")
    with pytest.raises(OSError, match="unknown url type"):
        http_pages.fetch(LiveMachine(), page.as_uri())
