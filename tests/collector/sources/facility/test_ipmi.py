"""Constructed output of ipmitool, and the real programs against OpenIPMI's simulator."""

import socket
from subprocess import DEVNULL

import msgspec
import pytest
from hypothesis import given

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine
from tests.collector.nodes import START, machine
from tests.support.commands import eventually, need, running
from tests.support.damage import damaged
from tests.support.ipmi import Bmc
from tests.support.redfish import Polled, entry

METER = "Pwr Consumption  | 77h | ok  |  7.1 | 812 Watts\n"
SENSORS = """\
GPU Inlet Temp   | 01h | ok  |  7.1 | 34 degrees C
Ambient Temp     | 02h | ok  | 10.1 | 40 degrees C
Ambient 2        | 03h | ok  |  7.1 | 0 degrees C
Temp 4           | 04h | unc | 55.1 | 27.50 degrees C
Fan1             | 30h | lcr | 29.1 | 0 RPM
Fan1             | 31h | ok  | 29.2 | 45.08 percent
Fan Redundancy   | 75h | ok  |  7.1 | Fully Redundant
PS Redundancy    | 74h | ok  |  7.1 | Redundancy Lost
PS1 Input Power  | 60h | ok  | 10.1 | 830 Watts
PSU1_POUT        | 61h | ok  | 10.1 | 790 Watts
Status           | 62h | ok  | 10.2 | 0 Watts, Presence detected, Failure detected
Get SDR 0033 command failed: Unspecified error
"""
DCMI = "    Instantaneous power reading:     {} Watts\n    Power reading state is:     {}\n"
LOG = """\
   9 |  Pre-Init  |0000000012| Power Supply #0x51 | Presence detected | Asserted
   a | 01/15/27 | 07:00:00 UTC | Temperature Inlet | Upper Non-critical going high | Asserted | Reading 43
  1f | 01/15/2027 | 07:59:00 | Power Supply PS2 | Power Supply AC lost | Asserted
"""


def test_sensors():
    bmc = Bmc('host = "gpu01"').poll(sensors=METER + SENSORS)
    whose = {"target": "bmc", "host": "gpu01"}
    assert bmc.table("node_power") == [whose | {"power_w": 812, "inlet_deci_c": 275, "redundant": 0}]
    assert bmc.table("fan") == [
        whose | {"fan": "Fan1", "status": "critical", "speed_rpm": 0},
        whose | {"fan": "Fan1 (2)", "status": "ok", "speed_pct": 45},
    ]
    assert bmc.table("power_supply") == [
        whose | {"supply": "PSU 1", "status": "ok", "input_w": 830, "output_w": 790},
        whose | {"supply": "PSU 2", "status": "critical"},
    ]


@pytest.mark.parametrize(
    ("dcmi", "watts"),
    [
        (DCMI.format(640, "activated"), 640),
        (DCMI.format(640, "deactivated"), None),
        (DCMI.format(0, "activated"), None),
    ],
)
def test_power_that_is_not_measured_is_null_and_the_other_sensors_stay(dcmi, watts):
    bmc = Bmc().poll(sensors=SENSORS, dcmi=dcmi)
    assert [(row.get("power_w"), row["inlet_deci_c"]) for row in bmc.table("node_power")] == [(watts, 275)]
    assert bmc.verdict.status == ("ok" if watts else "limited")


def test_a_supply_that_asserts_nothing_is_not_called_ok():
    bmc = Bmc().poll(sensors="PS1 Status | C8h | ok | 10.1 | Presence detected\nPS2 Status | C9h | ok | 10.2 | \n")
    assert bmc.column("power_supply", "status") == ["ok", "unknown"]


def test_the_inventory_names_the_sensors():
    bmc = Bmc('power_sensor = "PS1 Input Power"\ninlet_sensor = "GPU Inlet Temp"')
    (row,) = bmc.poll(sensors=METER + SENSORS, dcmi=DCMI.format(640, "activated")).table("node_power")
    assert (row["power_w"], row["inlet_deci_c"]) == (830, 340)


def test_each_event_comes_once_and_the_log_is_read_only_when_it_has_changed():
    bmc = Bmc().poll(sensors=SENSORS, summary="Entries : 3", log=LOG, after_s=1)
    assert [(event["kind"], event["severity"], event.get("age_ms")) for event in bmc.table("event")] == [
        ("bmc_power", "info", None),
        ("bmc_cooling", "warning", 3_601_000),
        ("bmc_power", "critical", 61_000),
    ]
    longer = LOG + "  20 | 01/15/27 | 08:01:51 UTC | Power Supply PS2 | Power Supply AC lost | Deasserted\n"
    assert bmc.poll(sensors=SENSORS, summary="Entries : 3", log=longer).table("event") == []
    (event,) = bmc.poll(sensors=SENSORS, summary="Entries : 4", log=longer).table("event")
    assert (event["event_id"], event["severity"], event["age_ms"]) == ("bmc 20 01/15/27 08:01:51 UTC", "info", 10_000)


def test_a_log_that_may_not_be_read_is_said_to_be_out_of_sight():
    bmc = Bmc().poll(sensors=METER + SENSORS, log={"status": 1, "stderr": "Insufficient privilege level\n"})
    assert bmc.verdict.detail == "cannot see the event log (Insufficient privilege level): try a higher `privilege`"
    assert bmc.poll(sensors=METER + SENSORS, log={"stderr": "SEL has no entries\n"}).verdict.status == "ok"


@given(damaged(SENSORS), damaged(LOG), damaged(DCMI.format(812, "deactivated")))
def test_damage_costs_no_other_line(sensors, log, dcmi):
    bmc = Bmc().poll(sensors=METER + sensors, log=f"{log}\nff | 1 | 2 | Last | Entry", dcmi=dcmi)
    assert (bmc.column("node_power", "power_w"), bmc.column("event", "message")[-1]) == ([812], "Last | Entry")
    assert "unexpected" not in (bmc.verdict.detail or "")


def test_damage_is_counted():
    bmc = Bmc().poll(sensors=SENSORS + METER.replace("812", "8#2") + "Fan9 | 3", log="zz | what\n")
    assert (bmc.column("node_power", "power_w"), bmc.column("source_health", "dropped_values")[-1]) == ([None], 3)


INLET_RECORD = bytes.fromhex("000051013020000107017f400101" + "00" * 7 + "01000001" + "00" * 22 + "c5") + b"Inlet"
LAN = """name "bmc"
set_working_mc 0x20
startlan 1
addr 127.0.0.1 {port}
priv_limit admin
allowed_auths_admin md5
guid a123456789abcdefa123456789abcdef
endlan
user 2 true "watcher7" "hunter2#\\" admin 10 md5
"""
EMULATION = f"""mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 100 0x0a
main_sdr_add 0x20 {" ".join(f"{byte:#04x}" for byte in INLET_RECORD)}
sensor_add 0x20 0 1 0x01 0x01
sensor_set_value 0x20 0 1 24 0
sensor_set_event_support 0x20 0 1 enable scanning per-state {" ".join(["0" * 15] * 4)}
sel_add 0x20 0x02 0x00 0x00 0x00 0x60 0x20 0x00 0x04 0x08 0x51 0x6f 0x03 0xff 0xff
mc_enable 0x20
"""
PRESENCE_PING = bytes.fromhex("0600ff06000011be80000000")


@pytest.fixture(params=["ipmitool", "freeipmi"])
def inventory(tmp_path, request):
    need("ipmi_sim", {"ipmitool": "ipmitool", "freeipmi": "ipmi-sensors"}[request.param])
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        host, port = udp.getsockname()
    (tmp_path / "lan.conf").write_text(LAN.format(port=port))
    (tmp_path / "sim.emu").write_text(EMULATION)
    (tmp_path / "login.toml").write_text("username = 'watcher7'\npassword = 'hunter2#\\'\n")
    command = ("ipmi_sim", "-c", "lan.conf", "-f", "sim.emu", "-s", ".", "-n")
    with running(*command, cwd=tmp_path, stdout=DEVNULL), socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(0.2)

        def answers():
            udp.sendto(PRESENCE_PING, (host, port))
            try:
                return udp.recv(100)
            except TimeoutError:
                return None

        eventually(answers)
        yield entry("bmc", f"{host}:{port}", "ipmi", f'cipher_suite = 3\nprogram = "{request.param}"')


async def test_a_simulated_bmc_is_read_and_replayed_without_its_secrets(tmp_path, inventory):
    live, again = Polled(tmp_path, inventory).probe, Polled(tmp_path, inventory).probe
    outcome = await live.poll(live.source, recorder := RecordingMachine(LiveMachine()), START)
    node, event = outcome.rows
    assert (node.power_w, node.inlet_deci_c, event.kind, event.severity) == (None, 240, "bmc_power", "critical")
    recorded = recorder.take()
    (tmp_path / "login.toml").unlink()
    assert await again.poll(again.source, machine(answers=recorded.answers), START) == outcome
    assert not [secret for secret in (b"watcher7", b"hunter2") if secret in msgspec.json.encode(recorded)]


async def test_a_wrong_password_is_not_tried_again_at_once(tmp_path, inventory):
    right = (login := tmp_path / "login.toml").read_text()
    login.write_text(right.replace("hunter2", "wrong"))
    polled = await Polled(tmp_path, inventory).poll()
    assert "check `address`, `credentials`" in polled.health.detail
    login.write_text(right)
    assert (await polled.poll(30)).rows == []
    assert (await polled.poll(30)).table("node_power") == [{"inlet_deci_c": 240}]


async def test_a_password_given_in_place_of_a_file_is_not_quoted(tmp_path):
    polled = await Polled(tmp_path, entry("bmc", "127.0.0.1", "ipmi", "").replace("login.toml", "hunter2")).poll()
    assert "`credentials` must name a file" in polled.health.detail
    assert "hunter2" not in polled.health.detail


async def test_a_missing_ipmitool_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "login.toml").write_text('username = "a"\npassword = "b"\n')
    polled = await Polled(tmp_path, entry("bmc", "127.0.0.1", "ipmi", "")).poll()
    assert polled.health == ("failing", "install ipmitool on this host")


def test_drive_faults_in_sensors_and_in_the_log():
    states = ["Drive Present", "Drive Present, Drive Fault", "Drive Present, Predictive Failure", ""]
    bays = "".join(f"Drive {n} | 6{n}h | ok | 4.{n} | {state}\n" for n, state in enumerate(states))
    log = "1 | 01/15/27 | 07:00:00 | Drive Slot / Bay Drive 1 | Drive Fault | Asserted\n"
    log += "2 | 01/15/27 | 07:09:00 | Drive Slot / Bay Drive 1 | Drive Fault | Deasserted\n"
    bmc = Bmc().poll(sensors=METER + bays, log=log)
    assert bmc.column("drive", "status") == ["ok", "critical", "warning"]
    assert [(each["kind"], each["severity"]) for each in bmc.table("event")] == [
        ("bmc_drive", "critical"),
        ("bmc_drive", "info"),
    ]
