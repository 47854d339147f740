"""How the agent behaves towards a Redfish service, over real TLS."""

import asyncio
import base64

import pytest
from aiohttp import web

from stallscope_collector.clock import SharedClock
from stallscope_collector.machine import recording
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.record import record
from stallscope_collector.sampler import Sampler
from stallscope_collector.settings import AgentSettings
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.facility.inventory import TargetInventory
from tests.collector.nodes import START
from tests.support.commands import free_port
from tests.support.redfish import (
    PASSWORD,
    SESSIONS,
    USERNAME,
    V1,
    Device,
    Polled,
    entry,
    polling,
    prepare,
    server,
    serving,
)

POWER = f"{V1}/Chassis/1/Power"


def logins(device):
    return device.requests.count(("POST", SESSIONS))


def watts(polled):
    return [row.get("power_w") for row in polled.table("node_power")]


async def test_one_session_serves_every_poll_and_is_ended(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        for _ in range(3):
            assert watts(await polled.poll(60)) == [614]
    assert [each for each in device.requests if each[0] != "GET"] == [("POST", SESSIONS), ("DELETE", f"{SESSIONS}/1")]
    assert (device.sessions, device.most_at_once) == ({}, 1)


async def test_an_expired_session_costs_one_login_and_no_reading(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        await polled.poll()
        device.sessions.clear()
        assert (watts(await polled.poll(10)), logins(device)) == ([614], 2)
    assert device.sessions == {}


@pytest.mark.parametrize("status", [401, 429, 503])
async def test_no_session_is_held_while_it_refuses(tmp_path, status):
    async with polling(tmp_path, device := Device(server())) as polled:
        device.replies[POWER] = lambda _: web.Response(status=status)
        assert f"HTTP {status}" in (await polled.poll()).health.detail
        assert device.sessions == {}


async def test_a_session_that_a_busy_bmc_would_not_end_is_used_again(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        device.replies = dict.fromkeys((POWER, f"{SESSIONS}/1"), lambda _: web.Response(status=503))
        await polled.poll()
        device.replies.clear()
        assert (watts(await polled.poll(60)), logins(device)) == ([614], 1)
    assert device.sessions == {}


async def test_a_link_that_led_nowhere_is_tried_again(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        del device.documents[POWER]
        assert watts(await polled.poll()) == [None]
        device.documents = server()
        assert watts(await polled.poll(300)) == [614]


async def test_a_forbidden_log_stays_out_of_sight_between_its_readings(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        device.replies[f"{V1}/Systems/1/LogServices"] = lambda _: web.Response(status=403)
        for _ in range(2):
            assert (await polled.poll()).health == ("limited", f"cannot see {V1}/Systems/1/LogServices (HTTP 403)")


async def test_a_wrong_password_is_tried_ever_more_rarely_and_a_mended_one_is_picked_up(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        right = (tmp_path / "login.toml").read_text()
        (tmp_path / "login.toml").write_text(right.replace(PASSWORD, "wrong"))
        for _ in range(42):
            assert "check `credentials`" in (await polled.poll(10)).health.detail
        assert logins(device) == 3  # After 0, 60 and 180 s.
        (tmp_path / "login.toml").write_text(right)
        assert watts(await polled.poll(10)) == [614]


async def test_a_bmc_without_a_free_session_is_left_alone_for_a_while(tmp_path):
    async with polling(tmp_path, device := Device(server(), most_sessions=0)) as polled:
        assert "no free session" in (await polled.poll()).health.detail
        device.most_sessions = 1
        assert (watts(await polled.poll(50)), logins(device)) == ([], 1)
        assert watts(await polled.poll(10)) == [614]


async def test_a_stop_in_the_middle_of_a_login_leaves_no_session(tmp_path):
    async with polling(tmp_path, device := Device(server())) as polled:
        device.holding, poll = "POST", asyncio.create_task(polled.poll())
        await device.held.wait()
        poll.cancel()
        await asyncio.wait([poll])
        device.release.set()
    assert (len(device.tokens), device.sessions) == (1, {})


async def test_a_device_without_sessions_gets_basic_authentication(tmp_path):
    wanted = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
    device = Device({})
    device.replies = {SESSIONS: lambda _: web.Response(status=405)} | dict.fromkeys(
        server(),
        lambda request: web.json_response(
            server()[request.path], status=200 if request.headers["Authorization"] == wanted else 401
        ),
    )
    async with polling(tmp_path, device) as polled:
        assert watts(await polled.poll()) == [614]


async def test_a_timeout_is_a_gap_and_not_a_loss_of_power(tmp_path):
    async with polling(tmp_path, device := Device(server()), "timeout_s = 2") as polled:
        await polled.poll()
        device.holding = "GET"
        assert (await polled.poll(10)).health == ("failing", "no answer in 2 s: if it is slow, raise `timeout_s`")
        assert polled.rows == []
        device.release.set()
        assert (watts(await polled.poll(10)), logins(device)) == ([614], 1)


@pytest.mark.parametrize(
    ("keys", "detail"),
    [("", "is not trusted"), ('ca_file = "none.pem"', "cannot read PEM certificates"), ("verify_tls = false", None)],
)
async def test_tls_is_verified_unless_switched_off(tmp_path, keys, detail):
    async with serving(device := Device(server()), prepare(tmp_path)) as address:
        polled = await Polled(tmp_path, entry("bmc", address, keys=keys)).poll()
        await polled.probe.source.close()
    assert (detail in polled.health.detail and not device.requests) if detail else watts(polled) == [614]


@pytest.mark.parametrize("way", ["link", "link without a scheme", "redirect"])
async def test_nothing_is_sent_to_another_host(tmp_path, way):
    async with serving(other := Device(server()), prepare(tmp_path)) as elsewhere:
        device, url = Device(server()), f"https://{elsewhere}{POWER}"
        if way == "redirect":
            device.replies[POWER] = lambda _: web.Response(status=307, headers={"Location": url})
        else:
            device.documents[f"{V1}/Chassis/1"]["Power"] = {"@odata.id": url if way == "link" else url[6:]}
        async with polling(tmp_path, device, "verify_tls = false") as polled:
            assert "is not followed" in (await polled.poll()).health.detail
    assert (other.requests, polled.table("node_power")) == ([], [{"inlet_deci_c": 215}])


async def test_a_redirect_within_the_service_is_followed(tmp_path):
    device = Device(server() | {f"{POWER}/": server(700)[POWER]})
    device.replies[POWER] = lambda _: web.Response(status=308, headers={"Location": f"{POWER}/"})
    async with polling(tmp_path, device) as polled:
        assert watts(await polled.poll()) == [700]


@pytest.mark.parametrize("reply", [{"status": 500}, {"text": "<html>"}, {"body": b" " * 9 * 2**20}])
async def test_a_broken_resource_costs_only_itself_and_only_for_now(tmp_path, reply):
    async with polling(tmp_path, device := Device(server())) as polled:
        device.replies[POWER] = lambda _: web.Response(**reply)
        assert (await polled.poll()).table("node_power") == [{"inlet_deci_c": 215}]
        assert POWER in polled.health.detail
        device.replies.clear()
        assert watts(await polled.poll(10)) == [614]


@pytest.mark.parametrize("text", [f"{USERNAME}:{PASSWORD}", f'"{PASSWORD}" = 1', f'password = "{PASSWORD}"'])
async def test_a_bad_file_of_credentials_is_named_but_not_quoted(tmp_path, text):
    async with polling(tmp_path, Device(server())) as polled:
        (tmp_path / "login.toml").write_text(text)
        detail = (await polled.poll()).health.detail
    assert "login.toml must be TOML" in detail
    assert "hunter2" not in detail


async def test_neither_a_dead_nor_a_slow_target_delays_another(tmp_path):
    slow, tls = Device(server(111)), prepare(tmp_path)
    slow.holding = "GET"
    async with serving(slow, tls) as slow_address, serving(Device(server()), tls) as address:
        inventory = entry("dead", f"127.0.0.1:{free_port()}") + entry("slow", slow_address) + entry("well", address)
        (tmp_path / "targets.toml").write_text(inventory)
        probes = SourceRunners([TargetInventory], {"targets": {"inventory": str(tmp_path / "targets.toml")}})
        sampler, rows = Sampler(probes, LiveMachine()), []
        for second in range(57):
            rows += [row for _, row in await sampler.sample(START + second)]
            if others := [
                call.outcome for probe, call in sampler.running.items() if probe.source.name != "redfish/slow"
            ]:
                await asyncio.wait(map(asyncio.wrap_future, others))
        assert [row.target for row in rows if row.table == "node_power"] in (["well"] * 6, ["well"] * 7)
        await slow.held.wait()
        slow.release.set()
        await asyncio.wait([asyncio.wrap_future(call.outcome) for call in sampler.running.values()])
        late = [row.power_w for _, row in await sampler.sample(START + 57) if row.table == "node_power"]
        await sampler.close()
    statuses = {(row.source, row.status) for row in rows if row.table == "source_health"}
    assert statuses == {("targets", "ok"), ("redfish/dead", "failing"), ("redfish/well", "ok")}
    assert (111 in late, slow.sessions) == (True, {})


async def test_a_recording_replays_without_the_device_and_holds_no_secret(tmp_path):
    async with serving(device := Device(server()), prepare(tmp_path)) as address:
        direct = await Polled(tmp_path, entry("bmc", address)).poll()
        await direct.probe.source.close()
        others = {probe.source.name: {"enabled": False} for probe in SourceRunners()}
        settings = AgentSettings(sources=others | {"targets": {"inventory": str(tmp_path / "targets.toml")}})
        await record(path := tmp_path / "host.jsonl", settings, LiveMachine(), SharedClock(), seconds=5)
    (tmp_path / "targets.toml").unlink()
    (tmp_path / "login.toml").unlink()

    header, ticks = recording.read(path)
    probes = SourceRunners(options=header.sources)
    rows = [
        row
        for tick in ticks
        for row in await asyncio.to_thread(probes.sample_in_turn, ReplayMachine(header, tick), tick.time, tick.calls)
    ]
    assert [row for row in rows if row.table != "source_health"][:5] == direct.rows
    assert not [secret for secret in (USERNAME, "hunter2", *device.tokens) if secret in path.read_text()]
    assert device.sessions == {}
