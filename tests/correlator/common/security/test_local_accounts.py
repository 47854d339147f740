"""Loopback ports without credentials, as real other accounts see them."""

import asyncio
import os
import pwd
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from stallscope_collector import wire
from stallscope_collector.errors import UserError
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.security.local_accounts import LocalAccounts, peer_uid
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.security import SecuritySettings
from stallscope_correlator.common.settings.sql import SqlSettings
from tests.support.commands import free_port, need, run

NOBODY = pwd.getpwnam("nobody").pw_uid
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another account")


def socket_of(uid, family=socket.AF_INET):
    os.seteuid(uid)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(0)


def status(uid, port, method, path):
    with socket_of(uid) as client:
        client.connect(("127.0.0.1", port))
        client.sendall(f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode())
        reply = client.makefile().read()
    return int(reply.split()[1]), reply


@asynccontextmanager
async def correlator(data, *accounts):
    sql = SqlSettings(listen=f"127.0.0.1:{(sql_port := free_port())}", workers=1)
    settings = CorrelatorSettings(data, "127.0.0.1:0", sql=sql, security=SecuritySettings(local_accounts=accounts))

    def query(uid):
        return run("psql", "-Atc", "SELECT 42", f"postgresql://u@127.0.0.1:{sql_port}", user=uid, cwd="/")

    async with serving(settings, cycle_s=3600) as address:
        yield (
            lambda uid, path, method="GET": asyncio.to_thread(status, uid, address.port, method, path),
            lambda uid: asyncio.to_thread(query, uid),
        )


async def test_another_account_gets_only_health_and_metrics_and_is_told_what_to_ask_for(tmp_path):
    need("psql")
    async with correlator(tmp_path) as (ask, query):
        for method, path in [("GET", "/"), ("GET", "/v1/jobs"), ("GET", wire.CLOCK_PATH), ("POST", wire.BATCHES_PATH)]:
            code, reply = await ask(NOBODY, path, method)
            assert (code, "the account nobody" in reply, "stallscope credentials add" in reply) == (403, True, True)
        assert [(await ask(NOBODY, path))[0] for path in ("/healthz", "/metrics")] == [200, 200]
        assert ((await ask(0, wire.CLOCK_PATH))[0], (await query(0)).stdout) == (200, "42\n")
        refused = await query(NOBODY)
        assert (refused.stdout, "the account nobody" in refused.stderr) == ("", True)


async def test_a_named_account_is_admitted_on_both_ports(tmp_path):
    need("psql")
    async with correlator(tmp_path, "nobody") as (ask, query):
        assert ((await ask(NOBODY, wire.CLOCK_PATH))[0], (await query(NOBODY)).stdout) == (200, "42\n")
        assert (await ask(NOBODY - 1, wire.CLOCK_PATH))[0] == 403
    with pytest.raises(UserError, match="no account 'grafanna'"):
        LocalAccounts(["grafanna"])


@pytest.mark.parametrize(
    ("listen", "connect"), [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("127.0.0.1", "::ffff:127.0.0.1")]
)
def test_a_client_that_has_hung_up_does_not_pass_for_root(listen, connect):
    families = [socket.AF_INET6 if ":" in host else socket.AF_INET for host in (listen, connect)]
    with socket.create_server((listen, 0), family=families[0]) as server, socket_of(NOBODY, families[1]) as client:
        client.connect((connect, server.getsockname()[1]))
        with server.accept()[0] as accepted:
            ends = {"peername": accepted.getpeername(), "sockname": accepted.getsockname()}
            connection = SimpleNamespace(get_extra_info=ends.get)
            assert peer_uid(connection) == NOBODY
            client.close()
            assert peer_uid(connection) is None
            assert LocalAccounts().why_refused(connection)
