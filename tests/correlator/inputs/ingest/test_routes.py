import asyncio
import shutil

import msgspec
import pytest
import zstandard
from aiohttp import web

from stallscope_collector import wire
from stallscope_collector.tables.network import Tcp
from stallscope_correlator.common.security.access import AccessControl
from stallscope_correlator.common.security.audit import AuditLog
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.security.users import Users
from stallscope_correlator.common.settings.ingest import IngestSettings
from stallscope_correlator.common.settings.security import SecuritySettings
from stallscope_correlator.inputs.ingest.routes import IngestRoutes
from stallscope_correlator.inputs.ingest.write_ahead_log import GroupCommit, WriteAheadLog

NOW = 1_790_000_000


def batch(sequence=0, time=NOW, node="n1", boot="boot"):
    return wire.Batch(node, boot, sequence, wire.pack([wire.Stamped(time, Tcp(retransmits=3))]))


def with_gpus(count, rows=1, node="n1"):
    block = wire.Block([NOW] * count * rows, {"gpu": [f"GPU-{index:036}" for index in range(count)] * rows}, [], b"")
    return wire.encode(wire.Batch(node, "boot", 0, {"gpu": block}))


def with_block(**changes):
    edited = batch()
    edited.tables["tcp"] = msgspec.structs.replace(edited.tables["tcp"], **changes)
    return wire.encode(edited)


@pytest.fixture
def log(tmp_path):
    return WriteAheadLog(tmp_path / "log", stored_segment=0)


@pytest.fixture
def settings():
    return IngestSettings()


@pytest.fixture
def intake(log, settings):
    return IngestRoutes(GroupCommit(log), lambda: NOW, settings)


@pytest.fixture
async def client(intake, aiohttp_client):
    app = web.Application()
    app.add_routes(intake.routes())
    return await aiohttp_client(app)


@pytest.fixture
def post(client):
    async def post(body, content_type=wire.CONTENT_TYPE):
        async def chunks():
            yield body

        response = await client.post(wire.BATCHES_PATH, data=chunks(), headers={"Content-Type": content_type})
        asked = {"retry_s": int(response.headers["Retry-After"])} if "Retry-After" in response.headers else {}
        return response.status, await response.json() | asked

    return post


def logged(log):
    return [body for segment in log.seal() for body in log.read(segment)]


async def test_every_acknowledged_batch_is_in_the_log(post, log):
    bodies = [wire.encode(batch(sequence)) for sequence in range(50)]
    replies = await asyncio.gather(*map(post, bodies))
    assert replies == [(200, {"received": NOW, "replied": NOW})] * 50
    assert sorted(logged(log)) == sorted(bodies)


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        pytest.param(b'{"rows": []}', 400, "not a stallscope batch", id="json"),
        pytest.param(wire.encode(batch())[:-3], 400, "damaged batch", id="cut"),
        pytest.param(b"SSB\x02" + wire.encode(batch())[4:], 422, "wire version 2", id="newer"),
        pytest.param(b"SSB\x01" + bytes(wire.LARGEST_BODY), 413, "at most 4194304 bytes", id="large"),
        pytest.param(b"SSB\x01" + zstandard.compress(bytes(10**8)), 400, "at most 16777216 bytes", id="bomb"),
        pytest.param(with_block(cells=b"12345678"), 400, "table tcp: not every column", id="ragged"),
        pytest.param(with_block(labels={"colour": ["red"]}), 422, "unknown column tcp.colour", id="column"),
        pytest.param(wire.encode(batch(time=NOW + 7200)), 400, "7200 s in the future", id="future"),
        pytest.param(wire.encode(batch(time=0)), 400, "a row's time, 0, is before 2020", id="past"),
        pytest.param(with_gpus(257), 400, "names 257 GPUs, and a node may have at most 256", id="gpus"),
    ],
)
async def test_a_bad_batch_is_refused_with_its_cause_and_harms_no_other(body, status, reason, post, log):
    answered, reply = await post(body)
    assert (answered, reason in reply["error"]) == (status, True), reply
    assert (await post(good := wire.encode(batch())))[0] == 200
    assert logged(log) == [good]


async def test_a_type_that_a_web_page_could_send_is_refused(post, log):
    assert (await post(wire.encode(batch()), "text/plain"))[0] == 415
    assert logged(log) == []


async def test_a_batch_that_cannot_be_written_is_not_acknowledged(post, log, tmp_path):
    shutil.rmtree(tmp_path / "log")
    status, reply = await post(body := wire.encode(batch()))
    assert (status, "cannot write its log" in reply["error"]) == (503, True)

    (tmp_path / "log").mkdir()
    assert (await post(body))[0] == 200
    assert logged(log) == [body]


async def announce(client, size):
    reader, writer = await asyncio.open_connection(client.host, client.port)
    head = f"POST {wire.BATCHES_PATH} HTTP/1.1", "Host: a", f"Content-Type: {wire.CONTENT_TYPE}"
    writer.write("\r\n".join([*head, f"Content-Length: {size}", "", ""]).encode())
    return reader, writer


async def test_a_body_that_says_it_is_too_large_is_refused_before_it_is_sent(client):
    reader, writer = await announce(client, 10**12)
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_an_agent_that_stops_halfway_holds_up_no_other(client, post, log):
    slow, quick = wire.encode(batch(node="slow")), wire.encode(batch())
    reader, writer = await announce(client, len(slow))
    writer.write(slow[:10])
    assert (await post(quick))[0] == 200
    writer.write(slow[10:])
    assert b" 200 " in await reader.readline()
    assert logged(log) == [quick, slow]
    writer.close()


@pytest.mark.parametrize("settings", [IngestSettings(backfill_mib=0.001)])
async def test_backfill_waits_for_a_flush_and_live_batches_never_do(post, log):
    replies = await asyncio.gather(*(post(wire.encode(batch(sequence, NOW - 61))) for sequence in range(20)))
    taken = len(logged(log))
    assert 1 < taken < 10
    refusal = 429, {"error": "live data goes first: backfill is being paced", "retry_s": 5}
    assert [reply for reply in replies if reply[0] != 200] == [refusal] * (20 - taken)
    assert (await post(wire.encode(batch(time=NOW - 60))))[0] == 200

    for segment in log.seal():
        log.remove(segment)
    assert (await post(wire.encode(batch(time=NOW - 61))))[0] == 200


@pytest.mark.parametrize("settings", [IngestSettings(backfill_mib=0.001)])
async def test_a_fleet_whose_live_batches_outweigh_the_limit_on_backfill_still_gets_it_in(post, log):
    for sequence in range(20):
        await post(wire.encode(batch(sequence)))
    assert log.size_bytes > 0.001 * 2**20
    assert (await post(wire.encode(batch(20, NOW - 61))))[0] == 200


@pytest.mark.parametrize("settings", [IngestSettings(node_mib_per_s=0.01, most_nodes=2)])
async def test_a_node_past_its_rate_or_past_the_number_of_nodes_must_wait_and_no_other(post):
    assert (await post(with_gpus(8, rows=2000)))[0] == 200
    status, reply = await post(wire.encode(batch(node="N1")))
    assert (status, reply["retry_s"] > 10) == (429, True)
    assert reply["error"] == "n1 sends more than 0.01 MiB a second, which is node_mib_per_s in [correlator.ingest]"

    replies = [await post(wire.encode(batch(node=node))) for node in ("n1.south", "n3", "n1.south")]
    assert [status for status, _ in replies] == [200, 503, 200]
    assert replies[1][1]["error"] == "2 nodes are reporting, which is most_nodes in [correlator.ingest]"


@pytest.mark.parametrize("settings", [IngestSettings(node_mib_per_s=0.01)])
async def test_large_rubbish_is_soon_refused_unread_while_others_at_that_address_go_on(post):
    assert [(await post(with_gpus(8, 4000, node)))[0] for node in ("a", "b")] == [200, 200]
    rubbish = b"SSB\x01" + zstandard.compress(bytes(2**21))
    assert [(await post(body))[0] for body in (rubbish, rubbish, wire.encode(batch()))] == [400, 429, 200]


async def test_two_agents_with_one_name_are_reported_once_and_a_restart_is_not(post, intake, log, caplog):
    for ago in range(30, -1, -5):
        runs = ("twin", "a"), ("twin", "b"), ("restarted", "a" if ago > 15 else "b")
        await asyncio.gather(*(post(wire.encode(batch(ago, NOW - ago, *run))) for run in runs))
    await post(wire.encode(batch(99, NOW - 16, "restarted", "a")))
    [clashes] = (metric.samples for metric in intake.metrics() if metric.name.endswith("name_clash"))
    assert [sample.labels for sample in clashes] == [{"node": "twin"}]
    assert caplog.text.count("two agents") == caplog.text.count("call themselves twin, from 127.0.0.1 and from") == 1
    assert len(logged(log)) == 22


@pytest.mark.parametrize("settings", [IngestSettings(most_nodes=5)])
async def test_one_login_cannot_take_every_place_with_made_up_domains(intake, aiohttp_client, tmp_path):
    tokens, audit = Credentials(tmp_path / "keys").add(["n1", "n2"]), AuditLog(tmp_path / "audit", lambda: NOW)
    users = Users(SecuritySettings(credentials=tmp_path / "keys").users, audit.action)
    app = web.Application(middlewares=[AccessControl(users, audit, SecuritySettings()).check])
    app.add_routes(intake.routes())
    client = await aiohttp_client(app)

    async def status(node):
        headers = {"Content-Type": wire.CONTENT_TYPE, "Authorization": f"Bearer {tokens[node[:2]]}"}
        return (await client.post(wire.BATCHES_PATH, data=wire.encode(batch(node=node)), headers=headers)).status

    nodes = *(f"n1.{domain}" for domain in "abcdefa"), "n2"
    assert [await status(node) for node in nodes] == [200, 200, 200, 200, 403, 403, 200, 200]
