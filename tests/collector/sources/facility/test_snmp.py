"""Constructed walks, served by a real snmpsim."""

import asyncio
import sys

import msgspec
import pytest

from stallscope_collector.machine import recording
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.facility.inventory import TargetInventory
from tests.collector.nodes import START
from tests.support import walks
from tests.support.commands import output
from tests.support.snmp import V3, inventory, poll, pollers, rows_of, snmpsim, udp_socket

WALKS = {name.lower(): getattr(walks, name) for name in ("APC", "RARITAN", "SERVERTECH", "VERTIV", "EATON", "UPS")}
WALKS |= {"unknown": walks.UNKNOWN, "leaf": walks.switch(1, ports=range(1, 13)), "hunter2": walks.APC}
BY_V3 = {"secrets": V3, "context": "apc", "auth_protocol": "sha256"}
OWN_PROFILE = """
sys_object_ids = [".1.3.6.1.4.1.32473"]
base = "1.3.6.1.4.1.32473"
[[rows]]
table = "environment"
name = "1.2"
columns.temperature_deci_c = { oid = "1.1", missing = [-99] }
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    data = tmp_path_factory.mktemp("walks")
    for name, values in WALKS.items():
        (data / f"{name}.snmprec").write_text(walks.snmprec(values))
    with snmpsim(data, tmp_path_factory.mktemp("cache")) as address:
        yield address


@pytest.fixture
def read(address, tmp_path):
    return lambda name, **keys: rows_of(tmp_path, address, name, **keys)


def circuit(name, **cells):
    return {"circuit": name, **cells}


def test_apc(read):
    assert read("apc", rated_a=99) == {
        "feed": [
            circuit("1", status="ok", power_w=120, rated_ma=16_000),
            circuit("2", status="critical", power_w=7600, rated_ma=32_000, warning_w=6000, critical_w=7000),
        ],
        "phase": [
            circuit(
                "4",
                status="warning",
                current_ma=30_100,
                voltage_v=230,
                rated_ma=32_000,
                warning_ma=26_000,
                critical_ma=32_000,
            )
        ],
        "breaker": [circuit("1", status="ok", current_ma=0, rated_ma=20_000, warning_ma=16_000, critical_ma=20_000)],
        "environment": [
            {"sensor": "Tür (1)", "temperature_deci_c": 245, "humidity_pct": 41},
            {"sensor": "Tür (2)", "status": "absent"},
        ],
    }


def test_raritan(read):
    assert read("raritan") == {
        "feed": [circuit("1.1", power_w=5250, rated_ma=32_000)],
        "phase": [circuit("1.1.2", status="warning", current_ma=26_500, rated_ma=32_000, warning_ma=20_800)],
        "breaker": [circuit("1.3", current_ma=0, rated_ma=16_000, tripped=1)],
        "environment": [
            {"sensor": "inlet", "status": "ok", "temperature_deci_c": 250},
            {"sensor": "1.2", "status": "warning", "humidity_pct": 82},
        ],
    }


def test_server_technology(read):
    assert read("servertech") == {
        "feed": [circuit("1.1", status="ok", power_w=900, rated_ma=30_000)],
        "phase": [
            circuit(
                "1.1.1", status="critical", current_ma=25_120, rated_ma=30_000, warning_ma=21_000, critical_ma=24_000
            )
        ],
        "breaker": [circuit("1.1.1", rated_ma=20_000, warning_ma=14_000, tripped=1)],
        "environment": [{"sensor": "1.1", "temperature_deci_c": 200, "humidity_pct": 35}],
    }


def test_vertiv_takes_its_ratings_from_the_inventory(read):
    assert read("vertiv", rated_a=48, breaker_rated_a=20.5, rated_w=17_300) == {
        "feed": [circuit("1", power_w=12_400, rated_ma=48_000, rated_w=17_300)],
        "phase": [
            circuit("1", voltage_v=208, current_ma=19_900, power_w=4100, rated_ma=48_000),
            circuit("line 1", current_ma=34_400, rated_ma=48_000),
        ],
        "breaker": [circuit("1", current_ma=9050, rated_ma=20_500)],
        "environment": [
            {"sensor": "temperature 1", "temperature_deci_c": 300},
            {"sensor": "climate 1", "temperature_deci_c": 150, "humidity_pct": 50},
        ],
    }


def test_eaton(read):
    assert read("eaton") == {
        "feed": [circuit("0.1", power_w=3100)],
        "phase": [
            circuit("0.1.1", status="warning", current_ma=13_500, voltage_v=230, rated_ma=16_000, warning_ma=12_800)
        ],
        "breaker": [circuit("0.1", current_ma=0, rated_ma=16_000, tripped=1)],
        "environment": [{"sensor": "0.1", "temperature_deci_c": 231, "humidity_pct": 48}],
    }


def test_a_ups_on_battery(read):
    battery = {"battery": "low", "on_battery_s": 95, "runtime_s": 240, "charge_pct": 31, "battery_deci_c": 280}
    load = {"power_w": 25_000, "rated_w": 45_000, "load_pct": 107}
    assert read("ups", rated_w=45_000) == {
        "ups": [{"supplied_by": "battery", "input_faults_total": 2, **battery, **load}],
        "phase": [circuit("1", current_ma=41_000, power_w=9000), circuit("2", current_ma=73_000, power_w=16_000)],
    }


def test_a_switch_is_recognised_and_gives_only_its_physical_ports(read):
    same = {"up": 1, "rate_mbit_per_s": 400_000, "discards_total": 11, "link_errors_total": 22}
    assert read("leaf") == {
        "switch_port": [{"port": f"swp{n}", "description": f"gpu{n}", **same} for n in range(1, 13)]
    }


def test_version_3_gives_the_same_rows(read):
    assert read("apc", **BY_V3) == read("apc")


@pytest.mark.parametrize("keys", [{}, {"profile": "Room"}])
def test_a_user_adds_a_profile(read, tmp_path, keys):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "room.toml").write_text(OWN_PROFILE)
    assert read("unknown", profiles="own", **keys) == {"environment": [{"sensor": "cold", "temperature_deci_c": 215}]}


async def test_each_failure_names_its_cause_and_no_secret_and_spares_the_other_targets(address, tmp_path):
    cases = {
        "community": ({"secrets": {"community": "hunter3"}, "timeout_s": 1}, "A wrong community only times out"),
        "user": (BY_V3 | {"secrets": V3 | {"username": "hunter3"}}, "does not know the user"),
        "key": (BY_V3 | {"secrets": V3 | {"auth_key": "hunter3333"}}, "check `auth_key`"),
        "context": (BY_V3 | {"context": "other", "timeout_s": 1}, "A wrong context"),
        "short": (BY_V3 | {"secrets": V3 | {"auth_key": "hunter3"}}, "fewer than 8 characters"),
        "long": (BY_V3 | {"secrets": V3 | {"username": "hunter3" * 9}}, "check their lengths"),
        "both": ({"secrets": V3 | {"community": "hunter3"}}, "either `community`"),
        "unknown": ({}, "(sysObjectID 1.3.6.1.4.1.32473.7) gives no reading that a profile knows"),
        "ups": ({"profile": "apc"}, "no reading that the profile `apc` knows"),
        "eaton": ({"profile": "eton"}, "no profile `eton`: choose from apc, eaton"),
    }
    targets = {name: keys for name, (keys, _) in cases.items()}
    *outcomes, sound = await asyncio.gather(*map(poll, pollers(inventory(tmp_path, address, **targets, apc=BY_V3))))
    assert (sound.health.status, len(sound.rows)) == ("ok", 6)
    for (_, cause), outcome in zip(cases.values(), outcomes, strict=True):
        assert (outcome.health.status, outcome.rows) == ("failing", [])
        assert cause in outcome.health.detail
        assert "hunter3" not in outcome.health.detail


async def test_a_dead_target_delays_no_other(address, tmp_path):
    with udp_socket() as silent:
        silent.setblocking(False)
        keys = {"address": f"127.0.0.1:{silent.getsockname()[1]}", "timeout_s": 600}
        dead, alive = pollers(inventory(tmp_path, address, dead=keys, apc={}))
        waiting = asyncio.create_task(poll(dead))
        await asyncio.get_running_loop().sock_recv(silent, 1500)
        assert [len((await poll(alive)).rows) for _ in range(2)] == [6, 6]
        assert not waiting.done()
        waiting.cancel()


def test_a_replay_gives_the_same_rows_from_a_recording_without_secrets(address, tmp_path):
    wrong = {"secrets": V3 | {"auth_key": "wrong-secret"}}
    options = inventory(tmp_path, address, a={"secrets": {"community": "hunter2"}}, b=BY_V3, c=BY_V3 | wrong, leaf={})
    live, replayed, recorder = (
        SourceRunners([TargetInventory], options),
        SourceRunners([TargetInventory], options),
        RecordingMachine(LiveMachine()),
    )
    ticks = []
    for second in (START, START + 10):
        rows = live.sample_in_turn(recorder, second)
        tick = recording.Tick(time_ns=second * 10**9, **msgspec.structs.asdict(recorder.take()))
        ticks.append((msgspec.json.encode(tick).decode(), rows))
    for secret in tmp_path.glob("*.secret"):
        secret.unlink()
    for line, rows in ticks:
        tick = msgspec.json.decode(line, type=recording.Tick)
        assert replayed.sample_in_turn(ReplayMachine(recording.Header(version=1, host="m"), tick), tick.time) == rows
        assert not [secret for secret in ("hunter2", "wrong-secret", *V3.values()) if secret in line]
    assert sum(row.table != "source_health" for row in ticks[-1][1]) == 24


def test_an_agent_without_snmp_targets_does_not_load_the_library():
    code = "import sys, stallscope_collector.cli, stallscope_collector.source_runner as runner; "
    code += "runner.SourceRunners(); print(*sys.modules)"
    modules = output(sys.executable, "-c", code).split()
    assert "stallscope_collector.machine.snmp" in modules
    assert "pysnmp" not in modules
