import asyncio
import ssl
from contextlib import AsyncExitStack, suppress

import pytest
import trustme
from aiohttp import web

from stallscope_collector.address import Address
from stallscope_collector.connections import FIRST_REQUEST_S, NEXT_REQUEST_S, USER, Connections
from stallscope_collector.service import listening
from stallscope_collector.tls import Certificate


class Server:
    """It takes the path of a request for its user."""

    def __init__(self):
        self.now, self.complaints, self.writers = 0, [], []
        self.connections = Connections(4, lambda *complaint: self.complaints.append(complaint), lambda: self.now)
        self.trust = ssl.create_default_context()

    @web.middleware
    async def log_in(self, request, handler):
        request[USER] = request.path
        return await handler(request)

    async def answer(self, request):
        return web.Response(body=bytes(2**25 if request.path == "/greedy" else len(await request.read())))

    async def connect(self, sent=b"", tls=True):
        reader, writer = await asyncio.open_connection(*self.address, ssl=self.trust if tls else None)
        self.writers.append(writer)
        writer.write(sent)
        return reader

    async def logged_in(self, user, length=0):
        reader = await self.connect(f"POST {user} HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n".encode())
        if not length:
            await reader.readuntil(b"\r\n\r\n")
        return reader

    def at(self, now):
        self.now = now
        self.connections.sweep()
        return len(self.connections)


@pytest.fixture
async def server(tmp_path):
    server, authority, path = Server(), trustme.CA(), tmp_path / "server.pem"
    authority.configure_trust(server.trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    app = web.Application(middlewares=[server.log_in])
    app.router.add_post("/{user}", server.answer)
    async with AsyncExitStack() as stack:
        serving = listening(app, Address("127.0.0.1", 0), Certificate(path, path), server.connections)
        server.address = await stack.enter_async_context(serving)
        stack.callback(lambda: [writer.transport.abort() for writer in server.writers])
        yield server


async def closed(*readers):
    for reader in readers:
        with suppress(ConnectionError):
            await asyncio.wait_for(reader.read(), 60)


async def test_a_slow_handshake_or_slow_headers_are_cut_short(server):
    slow = [await server.connect(b"\x16", tls=False), await server.connect(b"GET / HTTP/1.1\r\nHost")]
    await server.logged_in("/gpu01")
    assert [server.at(FIRST_REQUEST_S), server.at(FIRST_REQUEST_S + 1)] == [3, 1]
    await closed(*slow)
    assert server.complaints == [(None, "127.0.0.1", "closed: no request was admitted within 30 s")] * 2


async def test_a_user_that_stops_sending_or_reading_is_closed_later(server):
    slow = [await server.logged_in("/gpu01", length=1), await server.logged_in("/greedy")]
    assert [server.at(NEXT_REQUEST_S), server.at(NEXT_REQUEST_S + 1)] == [2, 0]
    await closed(*slow)


async def test_strangers_who_fill_the_port_push_out_only_each_other(server):
    users = [await server.logged_in("/gpu01"), await server.logged_in("/gpu02")]
    strangers = [await server.connect(tls=False) for _ in range(20)]
    users.append(await server.logged_in("/gpu03"))
    await closed(*strangers[:-1])
    assert not any(reader.at_eof() for reader in users)
    assert (len(server.connections), {user for user, *_ in server.complaints}) == (4, {None})


async def test_one_user_cannot_fill_the_port(server):
    modest = await server.logged_in("/gpu01")
    many = [await server.logged_in("/gpu02") for _ in range(6)]
    await server.logged_in("/gpu03")
    await closed(*many[:4])
    assert not modest.at_eof()
    assert server.complaints == [("/gpu02", "127.0.0.1", "closed to make room: all 4 connections are in use")] * 4


async def test_a_body_of_many_tls_records_arrives_whole(server):
    reader = await server.logged_in("/gpu01", length=10**6)
    server.writers[-1].write(bytes(10**6))
    assert b"Content-Length: 1000000" in await reader.readuntil(b"\r\n\r\n")
