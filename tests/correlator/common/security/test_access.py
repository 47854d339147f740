import asyncio
import base64
import json
import logging
import ssl
import time

import aiohttp
import psycopg
import pytest
import pytest_asyncio
from yarl import URL

from stallscope_collector import wire
from stallscope_collector.client import logged_in
from stallscope_collector.clock import SharedClock
from stallscope_collector.exchange import DeliveryError
from stallscope_collector.sender import Sender
from stallscope_collector.spool import Spool
from stallscope_collector.tables.fabric import SwitchPort
from stallscope_collector.tables.facility import Circuit, LeakDetector
from stallscope_collector.tables.gpu import Gpu
from stallscope_correlator.common.security import users_file
from stallscope_correlator.common.settings.sql import SqlSettings
from tests.support.alerts import until
from tests.support.commands import free_port
from tests.support.security import entries, secured_site

pytestmark = pytest.mark.asyncio(loop_scope="module")
SQL_PORT = free_port()
PERSON = "X-Forwarded-User"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(tmp_path_factory):
    sql = SqlSettings(listen=f"127.0.0.1:{SQL_PORT}", workers=1)
    async with secured_site(tmp_path_factory.mktemp("site"), sql=sql) as site:
        site.credentials.add(["gpu01", "gpu02"])
        site.credentials.add(["mgmt"], targets="gpu[01-02], pdu-a, leaf*")
        site.credentials.add(["daemonset"], nodes="gpu*")
        site.credentials.add(["gpu02.north", "gpu09.north", "gpu09.south"], nodes="gpu*")
        for role in "reader", "admin", "proxy":
            site.credentials.add([role], role)
        yield site


def batch(node, row=None):
    return wire.Batch(node, "boot", time.time_ns(), wire.pack([wire.Stamped(int(time.time()), row or Gpu(gpu="a"))]))


def basic(name, password):
    return [("Authorization", "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode())]


async def sql_session(site, name, password):
    trust = {"sslmode": "verify-full", "sslrootcert": site.credentials.ca_file}
    return await psycopg.AsyncConnection.connect(
        host="127.0.0.1", port=SQL_PORT, user=name, password=password, autocommit=True, **trust
    )


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        (None, [200, 401, 401, 401, 401, 401, 401, 401]),
        ("gpu01", [200, 200, 403, 403, 403, 403, 403, 200]),
        ("reader", [200, 200, 200, 200, 404, 403, 403, 403]),
        ("admin", [200, 200, 200, 200, 404, 200, 200, 403]),
        ("proxy", [200, 403, 403, 403, 403, 403, 403, 403]),
    ],
)
async def test_each_role_reaches_only_its_own_routes(site, name, statuses):
    token = name and site.token(name)
    paths = "/healthz", "/v1/clock", "/metrics", "/runbooks/thermal", "/nowhere", "/v1/audit"
    replies = [await site.ask(path, token) for path in paths]
    spelled = URL(f"{site.url}/v1/%61udit", encoded=True)
    async with site.session.get(spelled, headers={"Authorization": f"Bearer {token}"}) as reply:
        replies += [(reply.status, ""), await site.send(batch("gpu01"), token)]
    assert [status for status, _ in replies] == statuses


@pytest.mark.parametrize(
    ("name", "node", "row", "complaint"),
    [
        ("gpu01", "GPU01.example.com", None, None),
        ("gpu01", "gpu010", None, "gpu01 may not send as 'gpu010'"),
        ("gpu01", "gpu02", None, "gpu01 may not send as 'gpu02'"),
        ("gpu01", "gpu01", LeakDetector(target="gpu01", host="gpu01"), None),
        ("gpu01", "gpu01", LeakDetector(target="gpu01", host="gpu02"), "may not report on 'gpu02'"),
        ("gpu01", "gpu01", Circuit(), "may not report on ''"),
        ("gpu01", "gpu01", SwitchPort(switch="leaf1"), "may not report on 'leaf1'"),
        ("mgmt", "mgmt", SwitchPort(switch="leaf1"), None),
        ("mgmt", "mgmt", LeakDetector(target="pdu-a"), None),
        ("mgmt", "mgmt", Circuit(target="pdu-b"), "may not report on 'pdu-b'"),
        ("mgmt", "gpu01", None, "may not send as 'gpu01'"),
        ("daemonset", "gpu77", None, None),
        ("daemonset", "login1", None, "may not send as 'login1'"),
        ("daemonset", "GPU02.example.com", None, "has a credential of its own"),
        ("gpu02", "gpu02.north", None, "has a credential of its own"),
        ("gpu09.north", "gpu09.south", None, "has a credential of its own"),
        ("gpu09.north", "gpu09.north.example.com", None, None),
    ],
)
async def test_a_writer_sends_only_its_own_rows(site, name, node, row, complaint):
    refusals = site.data / "audit/refusals.jsonl"
    earlier = len(entries(refusals)) if refusals.exists() else 0
    status, text = await site.send(batch(node, row), site.token(name))
    assert status == (403 if complaint else 200)
    if complaint:
        assert complaint in text
        assert any(complaint in each["what"] for each in entries(refusals)[earlier:])


async def test_a_browser_logs_in_with_a_token_or_a_password_under_any_host_name(site):
    users_file.set_password(site.credentials.folder / "users", "planner", "pässword: one")

    async def status(*headers):
        return (await site.ask("/runbooks/thermal", headers=[*headers, ("Host", "head01.example.com")]))[0]

    for name, password in ("planner", "pässword: one"), ("reader", site.token("reader")):
        assert await status(*basic(name, password)) == 200
    for name, password in ("planner", ""), ("admin", site.token("reader")), ("pässword: one", "planner"):
        assert await status(*basic(name, password)) == 401
    for malformed in "Basic", "Basic é", "Basic /w==", "Bearer ", "Bearer é", "Digest x":
        assert await status(("Authorization", malformed)) == 401
    async with site.session.get(site.url) as reply:
        assert reply.headers["WWW-Authenticate"].startswith("Basic ")
    assert "pässword" not in (site.data / "audit/refusals.jsonl").read_text()


@pytest.mark.parametrize(
    ("name", "people", "statuses"),
    [
        ("proxy", ["someone@example.com"], [200, 403]),
        ("proxy", ["admin"], [200, 200]),
        ("proxy", ["gpu01"], [200, 403]),
        ("proxy", ["admin", "someone"], [403, 403]),
        ("proxy", [""], [403, 403]),
        ("reader", ["admin"], [200, 403]),
        (None, ["admin"], [401, 401]),
    ],
)
async def test_only_a_proxy_names_people(site, name, people, statuses):
    token, headers = name and site.token(name), [(PERSON, person) for person in people]
    assert [(await site.ask(path, token, headers=headers))[0] for path in ("/metrics", "/v1/audit")] == statuses
    assert (await site.ask(wire.BATCHES_PATH, token, "POST", headers))[0] in (401, 403)


async def test_rotation_and_revocation_reach_an_open_connection(site):
    old = site.credentials.add(["gpu03"])["gpu03"]
    trust = ssl.create_default_context(cafile=site.credentials.ca_file)
    reader, writer = await asyncio.open_connection("127.0.0.1", site.port, ssl=trust)

    async def status(token):
        writer.write(f"HEAD /v1/clock HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
        return int((await reader.readuntil(b"\r\n\r\n")).split()[1])

    assert await status(old) == 200
    new = site.credentials.rotate(["gpu03"])["gpu03"]
    assert [await status(old), await status(new)] == [200, 200]
    site.credentials.revoke(["gpu03"], only_old=True)
    assert [await status(new), await status(old)] == [200, 401]
    assert await reader.read() == b""
    writer.close()

    actions = json.loads((await site.ask("/v1/audit", site.token("admin")))[1])["actions"]
    assert [each["what"] for each in actions if each["who"] and "gpu03" in each["what"]] == [
        "gave role=writer to gpu03",
        "rotated the tokens of gpu03",
        "revoked the old tokens of gpu03",
    ]
    assert sum(each["what"].endswith("gpu03 has other secrets") for each in actions) == 2


async def test_the_sql_port_has_the_same_users_and_certificate(site):
    old = site.credentials.add(["grafana"], "reader")["grafana"]
    new = site.credentials.rotate(["grafana"])["grafana"]
    async with await sql_session(site, "grafana", old) as first, await sql_session(site, "grafana", new) as second:
        site.credentials.revoke(["grafana"], only_old=True)
        await until(lambda: "SQL port: user 'grafana' was removed" in (site.data / "audit/refusals.jsonl").read_text())
        with pytest.raises(psycopg.OperationalError):
            await first.execute("BEGIN")
        assert await (await second.execute("SELECT 1")).fetchall() == [(1,)]
    for name in "gpu01", "proxy":
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            await sql_session(site, name, site.token(name))


async def test_an_agent_keeps_its_batches_until_it_is_let_in(site, tmp_path):
    spool, token, authority = Spool(tmp_path / "spool", 2**20), tmp_path / "token", tmp_path / "ca.pem"
    spool.add(batch("gpu04"))
    async with logged_in(token, authority) as session:
        sender = Sender(session, site.url, spool, SharedClock())

        async def fails(complaint):
            with pytest.raises(DeliveryError, match=complaint):
                await sender.drain()
            assert (len(spool), spool.lost.total()) == (1, 0)

        await fails("must hold an authority's certificate")
        authority.write_bytes(site.credentials.ca_file.read_bytes())
        await fails("cannot read the token")
        token.write_text("a guess that is long enough")
        await fails("must hold one token")
        token.write_text("a-guess-that-is-long-enough")
        await fails("HTTP 401: the token or password is wrong")
        token.write_text(site.token("gpu01"))
        await fails("HTTP 403: gpu01 may not send as 'gpu04'")
        token.write_text(f"\ufeff{site.credentials.add(['gpu04'])['gpu04']}\r\n")
        await sender.drain()
    assert (len(spool), sender.delivered) == (0, 1)


async def test_a_client_that_speaks_plain_http_or_trusts_another_authority_is_told(site):
    async with aiohttp.ClientSession() as session:
        async with session.get(site.url.replace("https", "http")) as reply:
            assert (reply.status, await reply.json()) == (426, {"error": "this port speaks only TLS: write https://"})
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            await session.get(site.url)


async def test_a_new_certificate_is_used_and_a_broken_one_is_not(site, caplog):
    async def names():
        trust = ssl.create_default_context(cafile=site.credentials.ca_file)
        _, writer = await asyncio.open_connection("127.0.0.1", site.port, ssl=trust)
        writer.close()
        return [name for _, name in writer.get_extra_info("peercert")["subjectAltName"]]

    site.credentials.certify(["127.0.0.1", "head02"])
    assert await names() == ["127.0.0.1", "head02"]
    site.credentials.server_file.write_text("half")
    assert await names() == ["127.0.0.1", "head02"]
    assert "the last certificate stays in use" in caplog.text
    assert "certificate_expiry_timestamp_seconds " in (await site.ask("/metrics", site.token("reader")))[1]


async def test_a_malformed_request_leaves_no_token_in_the_log(site, caplog):
    trust = ssl.create_default_context(cafile=site.credentials.ca_file)
    reader, writer = await asyncio.open_connection("127.0.0.1", site.port, ssl=trust)
    with caplog.at_level(logging.INFO):
        writer.write(f"GET / HTTP/1.1\r\nAuthorization: Bearer {site.token('admin')}\x00\r\n\r\n".encode())
        assert b" 400 " in await reader.read()
    writer.close()
    assert site.token("admin") not in caplog.text
