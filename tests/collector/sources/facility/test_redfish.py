"""What is read from constructed Redfish documents."""

import copy
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.collector.nodes import START
from tests.support.inventory import ManagementHost
from tests.support.redfish import OK, V1, Device, collection, entry, pdu, polling, server, service, to

POWER, THERMAL, LOG = f"{V1}/Chassis/1/Power", f"{V1}/Chassis/1/Thermal", f"{V1}/Systems/1/LogServices/SEL/Entries"


def logged(number, message=None, severity="OK", time=1_600_000_000):
    created = datetime.fromtimestamp(time, UTC).isoformat()
    return {"Id": str(number), "Created": created, "Severity": severity, "Message": message or f"entry {number}"}


def cdu(**detector):
    unit = "/ThermalEquipment/CDUs/1"
    return service(
        {
            "": {"ThermalEquipment": to("/ThermalEquipment")},
            "/ThermalEquipment": {"CDUs": to("/ThermalEquipment/CDUs")},
            **collection("/ThermalEquipment/CDUs", "1"),
            unit: {"SecondaryCoolantConnectors": to(f"{unit}/Loops"), "LeakDetection": to(f"{unit}/Leaks")} | OK,
            **collection(f"{unit}/Loops", "1"),
            f"{unit}/Loops/1": {"FlowLitersPerMinute": {"Reading": 41.5}, "SupplyTemperatureCelsius": {"Reading": 30}},
            f"{unit}/Leaks": {"LeakDetectors": to(f"{unit}/Leaks/All")},
            **collection(f"{unit}/Leaks/All", "Tray"),
            f"{unit}/Leaks/All/Tray": detector,
        }
    )


def shelf():
    sensors = [{"Id": "chassis_input_power", "Reading": 4000} | OK, {"Id": "p0_pin", "Reading": 700}]
    return service(
        {
            "": {"Chassis": to("/Chassis")},
            **collection("/Chassis", "S"),
            "/Chassis/S": {"Sensors": to("/Chassis/S/Sensors"), "PowerSubsystem": to("/Chassis/S/Sub")},
            "/Chassis/S/Sensors": {"Members": sensors},
            "/Chassis/S/Sub": {"PowerSupplies": to("/Chassis/S/Sub/All")},
            "/Chassis/S/Sub/All": {"Members": [{"Id": "0", "CapacityWatts": "5500"} | OK]},
        }
    )


def replayed(documents):
    node = ManagementHost(entry("bmc", "127.0.0.1"))
    answers = {f"bmc {path}": {"body": body} for path, body in documents.items()}
    return node.tick(answers={"redfish": answers})


async def test_a_server_is_discovered_once_and_then_costs_two_requests(tmp_path):
    async with polling(tmp_path, device := Device(server(), page=1), 'host = "gpu01"') as polled:
        await polled.poll()
        supply = {"host": "gpu01", "status": "ok", "input_w": 303, "output_w": 273, "capacity_w": 2400}
        assert polled.table("node_power") == [{"host": "gpu01", "power_w": 614, "inlet_deci_c": 215, "redundant": 1}]
        assert polled.table("power_supply") == [supply | {"supply": "PSU 1"}, supply | {"supply": "PSU 2"}]
        assert polled.table("fan")[1] == {"host": "gpu01", "fan": "Fan 1", "status": "ok", "speed_rpm": 5001}
        device.requests.clear()
        device.documents[POWER] |= {
            "PowerControl": [{"PowerConsumedWatts": 700}],
            "Redundancy": [{"Status": {"Health": "Critical"}}],
        }
        await polled.poll()
        assert polled.table("node_power") == [{"host": "gpu01", "power_w": 700, "inlet_deci_c": 215, "redundant": 0}]
        assert (sorted(device.requests), polled.health.status) == ([("GET", POWER), ("GET", THERMAL)], "ok")


@pytest.mark.parametrize("watts", [None, 0])
def test_a_bmc_that_cannot_measure_power_gives_null_and_its_other_sensors(watts):
    node = replayed(server(watts))
    assert node.table("node_power") == [{"target": "bmc", "inlet_deci_c": 215, "redundant": 1}]
    assert node.column("fan", "speed_rpm") == [5000, 5001]
    assert "cannot see the node's power" in node.health("redfish/bmc").detail


async def test_the_inventory_overrides_what_is_found(tmp_path):
    documents = server() | service({"/Chassis/1/Sensors/Total": {"Reading": 1950}})
    async with polling(
        tmp_path, Device(documents), 'power_sensor = "Total"\ninlet_sensor = "GPU Inlet Temp"'
    ) as polled:
        assert (await polled.poll()).table("node_power") == [{"power_w": 1950, "inlet_deci_c": 340, "redundant": 1}]
    async with polling(tmp_path, Device(documents), 'chassis = "Backplane"') as polled:
        assert (await polled.poll()).table("node_power") == [{"power_w": 9}]
    async with polling(tmp_path, Device(documents), 'chassis = "2"') as polled:
        assert (await polled.poll()).health == ("failing", "it has no `chassis` 2, only Backplane, 1")


async def test_a_bmc_that_is_still_starting_is_discovered_later(tmp_path):
    async with polling(tmp_path, device := Device(server() | service(collection("/Chassis")))) as polled:
        assert (await polled.poll()).health.status == "failing"
        device.documents = server()
        assert (await polled.poll(10)).table("node_power")[0]["power_w"] == 614


def test_a_pdu_gives_load_against_rating():
    node = replayed(pdu())
    columns = ("kind", "power_w", "current_ma", "rated_ma", "warning_ma", "critical_ma", "tripped")
    assert [tuple(map(row.get, columns)) for row in node.table("circuit")] == [
        ("feed", 6438, None, 32_000, None, None, None),
        *[("phase", None, amps * 1000, 32_000, 25_600, 30_000, None) for amps in (11, 12, 13)],
        ("breaker", None, 5190, 16_000, None, None, 0),
        ("breaker", None, 0, 16_000, None, None, 1),
    ]
    assert node.table("environment") == [{"target": "bmc", "sensor": "RackPDUs/1", "humidity_pct": 40}]


def test_a_power_shelf_gives_its_feed_and_supplies():
    node = replayed(shelf())
    assert node.table("circuit") == [
        {"target": "bmc", "kind": "feed", "circuit": "S/input", "status": "ok", "power_w": 4000}
    ]
    assert node.table("power_supply") == [
        {"target": "bmc", "supply": "0", "status": "ok", "input_w": 700, "capacity_w": 5500}
    ]


@pytest.mark.parametrize(
    ("state", "health", "verdict"),
    [
        ("OK", "OK", ("ok", 0)),
        ("Warning", "OK", ("warning", 1)),
        ("Critical", None, ("critical", 1)),
        ("OK", "Critical", ("critical", None)),
        ("Soaked", "OK", ("unknown", None)),
        ("Absent", None, ("absent", None)),
    ],
)
def test_a_leak_detector_is_dry_only_when_it_says_so(state, health, verdict):
    node = replayed(cdu(DetectorState=state, Status={"Health": health}))
    assert [(row["status"], row.get("leak")) for row in node.table("leak_detector")] == [verdict]
    assert (node.column("cooling", "flow_ml_per_min"), node.column("cooling", "supply_deci_c")) == ([41_500], [300])


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
async def test_a_long_log_gives_each_event_once_across_a_restart(tmp_path, order):
    log = [logged(number) for number in range(1, 1001)]
    async with polling(tmp_path, device := Device(server(log=log[::order]), page=30)) as polled:
        events = (await polled.poll()).table("event")
        assert [event["message"] for event in events] == [f"entry {number}" for number in range(991, 1001)]
        assert events[0]["age_ms"] == (START - 1_600_000_000) * 1000
        assert len([path for _, path in device.requests if path.startswith(LOG)]) <= 3
        assert (await polled.poll(60)).table("event") == []

    log += [logged(number, "Power supply 2 input is lost.", "Critical", START - 5) for number in (1001, 1002, 1003)]
    bookmarks = {"redfish/bmc": events[-1]["bookmark"]}
    async with polling(tmp_path, Device(server(log=log[::order]), page=30), bookmarks=bookmarks) as polled:
        (storm,) = (await polled.poll()).table("event")
    columns = ("source", "device", "kind", "severity", "count", "age_ms")
    assert tuple(map(storm.get, columns)) == ("redfish/bmc", "bmc", "bmc_power", "critical", 3, 5000)


async def test_a_cleared_log_starts_again_and_a_wrong_clock_cannot_make_news_old(tmp_path):
    async with polling(tmp_path, device := Device(server(log=[logged(1)]))) as polled:
        (old,) = (await polled.poll()).table("event")
        device.documents[LOG]["Members"] = [logged(1, "Fan 3 has failed.", time=1_600_000_900)]
        (new,) = (await polled.poll(60)).table("event")
    assert (new["kind"], new["age_ms"]) == ("bmc_cooling", 0)
    assert new["event_id"] != old["event_id"]


JUNK = st.sampled_from([None, "", "N/A", -1, 1e300, 10**30, True, [], [None], {}, {"@odata.id": 5}, [{"Reading": []}]])


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("intact", [server(log=[logged(1)]), pdu(), shelf(), cdu(DetectorState="OK")])
@given(data=st.data(), junk=JUNK)
def test_damage_anywhere_is_never_unexpected(intact, data, junk):
    documents = copy.deepcopy(intact)
    spots = [spot for body in documents.values() for spot in places(body)]
    holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    holder[key] = junk
    assert "unexpected" not in (replayed(documents).health("redfish/bmc").detail or "")


@given(JUNK.filter(lambda junk: junk is not None))
def test_a_damaged_reading_costs_only_itself_and_is_counted(junk):
    node = replayed(server(watts=junk))
    assert node.table("node_power") == [{"target": "bmc", "inlet_deci_c": 215, "redundant": 1}]
    assert node.column("source_health", "dropped_values") == [1]


def test_an_ilo_4s_fan():
    documents = server()
    documents[THERMAL]["Fans"] = [{"FanName": "Fan 1", "CurrentReading": 23, "Units": "Percent"} | OK]
    assert replayed(documents).table("fan") == [{"target": "bmc", "fan": "Fan 1", "status": "ok", "speed_pct": 23}]


def with_drives(rollup, *drives):
    documents, storage = server(), "/Systems/1/Storage"
    documents[f"{V1}/Systems/1"]["Storage"] = to(storage)
    each = {f"{storage}/RAID/Drives/{number}": drive for number, drive in enumerate(drives)}
    controller = {"Status": {"HealthRollup": rollup}, "Drives": [to(path) for path in each]}
    return documents | service(collection(storage, "RAID") | {f"{storage}/RAID": controller} | each)


async def test_drives_are_not_asked_one_by_one_while_their_controller_is_ok(tmp_path):
    async with polling(tmp_path, device := Device(with_drives("OK", OK, OK))) as polled:
        await polled.poll()
        assert polled.table("drive") == [{"drive": f"RAID/{number}", "status": "ok"} for number in range(2)]
        assert [path for _, path in device.requests if "Drives" in path] == []


def test_a_failed_drive_and_one_that_is_predicted_to_fail():
    faulty = with_drives("Critical", OK, {"Status": {"Health": "Critical"}}, OK | {"FailurePredicted": True})
    assert replayed(faulty).column("drive", "status") == ["ok", "critical", "warning"]


def test_a_recording_without_the_drives_documents_replays_the_rest():
    node = replayed({path: body for path, body in with_drives("OK", OK).items() if "Storage" not in path})
    assert (node.health("redfish/bmc").status, node.table("drive"), len(node.table("fan"))) == ("ok", [], 2)
