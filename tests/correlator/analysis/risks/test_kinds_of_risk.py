"""For each kind: rows that must open it, a look-alike that must not, and rows that prove nothing or must end it."""

from pathlib import Path
from typing import NamedTuple

import pytest

from stallscope_correlator.analysis.risks.kind import kinds
from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from tests.support.risks import BEGAN, add, at, found, rows


class Case(NamedTuple):
    table: str
    name: str
    """The column that tells the faulty part from its look-alike."""
    healthy: dict
    faulty: dict
    look_alike: dict
    severity: str
    evidence: str


PORT = {"device": "mlx5_0", "up": 1, "link_errors": 0, "link_downs": 0}
BREAKER = {"kind": "breaker", "circuit": "B1", "rated_ma": 20_000, "current_ma": 9000, "tripped": 0}
SPACE = {"fs_type": "lustre", "size_mib": 1_024_000, "available_mib": 500_000}
# fmt: off
CASES = {
    "gpu_lost": Case("gpu", "gpu", {"lost": 0}, {"lost": 1}, {"utilisation_pct": 0}, "critical", "missing"),
    "uncorrected_errors": Case("gpu", "gpu", {"ecc_uncorrected": 0}, {"ecc_uncorrected": 2},
                               {"ecc_uncorrected_total": 7}, "critical", "new errors: 2 (limit 0)"),
    "power_brake": Case("gpu", "gpu", {"clock_reasons": 0}, {"clock_reasons": 0x88}, {"clock_reasons": 0x4},
                        "critical", "0x88"),
    "row_remap": Case("gpu", "gpu", {"remap_pending": 0, "remap_failed": 0, "remapped_correctable_rows": 3},
                      {"remap_pending": 1}, {}, "warning", "corrected errors: 3"),
    "corrected_errors": Case("gpu", "gpu", {"ecc_corrected": 0}, {"ecc_corrected": 40},
                             {"ecc_corrected": lambda minute: 9000 * (minute == 3)}, "warning", "reading: 40"),
    "gpu_link_errors": Case("gpu_counters", "gpu", {"pcie_replays": 0}, {"nvlink_errors": 80}, {"pcie_replays": 1},
                            "warning", "80 (limit 10)"),
    "nvlink_down": Case("gpu_counters", "gpu", {"nvlinks": 18, "nvlinks_up": 18, "nvlinks_lost": 0},
                        {"nvlinks_up": 16, "nvlinks_lost": 2}, {"nvlinks_up": 0}, "warning", "16 (normal 18)"),
    "link_errors": Case("rdma_port", "node", PORT, {"link_errors": 6}, {"link_errors_total": 65_535},
                        "warning", "reading: 6"),
    "link_flapping": Case("rdma_port", "node", PORT, {"link_downs": 1},
                          {"link_downs": lambda minute: int(minute < 3)}, "warning", "reading: 1"),
    "failing_drive": Case("nvme", "node", {"device": "nvme0", "critical_warning": 0, "wear_pct": 3}, {"wear_pct": 97},
                          {"critical_warning": 2, "media_errors_total": 4}, "warning", "97% (limit 90%)"),
    "filling_file_system": Case("mount_space", "file_system", SPACE, {"inodes": 1000, "inodes_available": 2},
                                {"available_mib": 60_000}, "critical", "free inodes: 0.2%"),
    "breaker_tripped": Case("circuit", "target", BREAKER, {"tripped": 1}, {"current_ma": 0}, "critical", "20.0 A"),
    "feed_near_limit": Case("circuit", "target", BREAKER, {"current_ma": 17_000},
                            {"current_ma": 17_000, "warning_ma": 18_000}, "warning", "17.0 A (limit 16.0 A)"),
    "lost_redundancy": Case("node_power", "host", {"target": "bmc", "redundant": 1}, {"redundant": 0},
                            {"redundant": None}, "warning", "reported by bmc"),
    "failing_supply": Case("power_supply", "host", {"supply": "PSU2", "status": "ok"}, {"status": "critical"},
                           {"status": "absent"}, "warning", "status: critical"),
    "ups_off_mains": Case("ups", "target", {"supplied_by": "mains", "runtime_s": 420}, {"supplied_by": "battery"},
                          {"charge_pct": 40}, "critical", "7 minutes"),
    "leak": Case("leak_detector", "target", {"detector": "tray", "status": "ok", "leak": 0}, {"leak": 1},
                 {"status": "critical", "leak": None}, "critical", "tray of faulty is wet"),
    "failing_cooling": Case("cooling", "target", {"loop": "1", "side": "secondary", "status": "ok"},
                            {"supply_deci_c": 480}, {"return_deci_c": 550}, "warning", "48.0 °C (limit 45.0 °C)"),
    "failing_fan": Case("fan", "host", {"fan": "F1", "status": "ok"}, {"status": "critical"}, {"speed_rpm": 0},
                        "warning", "status: critical"),
    "hot_air": Case("node_power", "host", {"inlet_deci_c": 240}, {"inlet_deci_c": 410},
                    {"inlet_deci_c": lambda minute: 900 if minute == 2 else 300}, "critical", "41.0 °C"),
}
# fmt: on


@pytest.mark.parametrize("kind", CASES)
def test_a_fault_opens_one_risk_that_only_health_ends(kind, store):
    case = CASES[kind]
    unread = {name: value for name, value in case.healthy.items() if isinstance(value, str) and name != "status"}
    unread.pop("supplied_by", None)
    story = [
        *rows(range(6), **case.healthy | case.look_alike | {case.name: "look-alike"}),
        *rows(range(6), **case.healthy | case.faulty | {case.name: "faulty"}),
        *rows(range(6, 40), **unread | {case.name: "faulty"}),
        *rows(range(40, 75), **case.healthy | {case.name: "faulty"}),
    ]
    add(store, **{case.table: story})
    [risk] = found(store, at(75))
    assert (risk.kind, risk.part.split("/")[0], risk.severity) == (kind, "faulty", case.severity)
    assert case.evidence in "\n".join(risk.evidence)
    assert at(0) < risk.start_time <= at(1)
    assert at(40) < risk.end_time <= at(41)


def test_every_kind_is_tested_and_documented():
    names = {kind.name for kind in kinds()}
    assert names == {*CASES, "gpu_fault", "node_fault", "failover_overload", "server_overloaded"}
    page = (Path(__file__).parents[4] / "docs/risks.md").read_text()
    lines = {line.split("`")[1]: line for line in page.splitlines() if line.startswith("| `")}
    for kind in kinds():
        assert lines[kind.name].endswith(f"| {kind.owner} | {kind.bad_minutes} | {kind.healthy_minutes} |")


def test_a_critical_xid_is_a_risk_unless_it_is_old_or_the_applications(store):
    xid = {"kind": "xid", "code": 48, "severity": "critical", "layer": "hardware", "meaning": "Double-bit ECC error"}
    events = [
        *rows([0], **xid, gpu="faulty"),
        *rows([0], **xid, gpu="old", age_ms=86_400_000),
        *rows([0], gpu="misused", kind="xid", code=31, severity="warning", layer="application"),
    ]
    add(store, event=events, gpu=rows(range(31), gpu="faulty", lost=0))
    [risk] = found(store, at(30))
    assert (risk.kind, risk.part, risk.end_time) == ("gpu_fault", "faulty", None)
    assert risk.summary == "a GPU of n1 reported xid 48: Double-bit ECC error"
    assert found(store, at(31))[0].end_time == at(1) + 10


def test_a_fatal_sxid_is_the_nodes_until_its_log_has_been_seen_quiet(store):
    events = [
        *rows([0], kind="sxid", code=12020, severity="critical", layer="hardware"),
        *rows([0], node="n2", kind="sxid", code=12028, severity="warning", layer="hardware"),
        *rows([0], node="n3", kind="oom_kill", severity="critical", layer="memory"),
    ]
    health = rows(range(75), source="kernel_log", status=lambda minute: "ok" if minute >= 40 else "failing")
    add(store, event=events, source_health=health)
    assert [(risk.kind, risk.part, risk.end_time) for risk in found(store, at(75))] == [
        ("node_fault", "n1", at(40) + 10)
    ]


def test_a_filling_file_system_is_found_by_its_rate_and_once_for_all_clients(store):
    def falling(minute):
        return 240_000 - 1000 * minute

    def one_big_write(minute):
        return 240_000 if minute < 15 else 100_000

    space = [
        *rows(range(30), **SPACE | {"file_system": "scratch", "available_mib": falling}),
        *rows(range(30), **SPACE | {"file_system": "scratch", "available_mib": falling, "node": "n2"}),
        *rows(range(30), **SPACE | {"file_system": "home", "available_mib": one_big_write}),
        *rows(range(30), **SPACE | {"file_system": "/dev/md0", "fs_type": "xfs", "available_mib": falling}),
        *rows(range(30), **SPACE | {"file_system": "/dev/md0", "fs_type": "xfs", "node": "n2"}),
    ]
    add(store, mount_space=space)
    found(store, at(24))
    local, shared = found(store, at(30))
    assert (local.part, local.device, shared.part_kind, shared.part) == ("n1", "/dev/md0", "mount", "scratch")
    assert "full in 211 minutes at this rate (limit 360)" in shared.evidence


def rack(name, sides, rated_w=None):
    feeds = [Wiring(node=name, kind="feed", part=name + side, via=side, start_time=BEGAN) for side in sides]
    parts = [SharedPart(kind="feed", part=name + side, rated_w=rated_w, start_time=BEGAN) for side in sides]
    return [*feeds, *parts, Wiring(node=name, kind="rack", part=name, start_time=BEGAN)]


def draw(name, sides, minutes=(0,), **columns):
    feed = {"kind": "feed", "circuit": "1", "power_w": 6000} | columns
    return [row for side in sides for row in rows(minutes, target=name + side, **feed)]


def test_a_rack_that_one_feed_could_not_carry(store):
    wiring = [
        *rack("stated", "AB", 10_000),
        *rack("amperes", "AB"),
        *rack("light", "AB", 13_000),
        *rack("three", "ABC", 10_000),
        *rack("unrated", "AB"),
    ]
    circuits = [
        *draw("stated", "AB", rated_w=20_000),
        *draw("amperes", "AB", current_ma=20_000, rated_ma=30_000),
        *draw("light", "AB"),
        *draw("three", "ABC"),
        *draw("unrated", "AB"),
        *draw("stated", "B", range(1, 40), power_w=1000),
        *draw("amperes", "AB", range(1, 40), power_w=3000, current_ma=10_000, rated_ma=30_000),
    ]
    add(store, *wiring, circuit=circuits)
    amperes, stated = found(store, at(40))
    assert (amperes.part, amperes.severity, amperes.end_time) == ("amperes", "critical", at(2))
    assert (stated.summary, stated.end_time) == ("rack stated would overload statedB if feed A failed", None)
    assert stated.evidence[0] == "statedB would carry 12.0 kW (limit 10.0 kW)"


def test_nvlinks_that_were_down_before_the_agent_started_show_against_the_nodes_other_gpus(store):
    counts = {"whole": ("n1", 18), "faulty": ("n1", 17), "partly bridged": ("n2", 12), "its pair": ("n2", 12)}
    story = [rows(range(4), gpu=gpu, node=node, nvlinks=18, nvlinks_up=up) for gpu, (node, up) in counts.items()]
    add(store, gpu_counters=[row for some in story for row in some])
    assert [(risk.kind, risk.part) for risk in found(store, at(4))] == [("nvlink_down", "faulty")]


def test_a_bmcs_drive_fault_is_a_risk_of_its_node_until_the_bmc_reports_none(store):
    fault = {"kind": "bmc_drive", "severity": "critical", "message": "Drive 1 | Drive Fault | Asserted"}
    hosts = ("logged", "sensed", "old", "sound")
    add(
        store,
        node_power=[row for host in hosts for row in rows(range(80), target=f"{host}-bmc", host=host)],
        event=rows([0], **fault, device="logged-bmc") + rows([0], **fault, device="old-bmc", age_ms=10**9),
        drive=rows(range(80), target="sensed-bmc", host="sensed", status=lambda at: "warning" if at < 40 else "ok"),
    )
    assert [(risk.kind, risk.node, risk.severity, risk.end_time) for risk in found(store, at(80))] == [
        ("failing_drive", "logged", "critical", at(1) + 10),
        ("failing_drive", "sensed", "warning", at(40) + 10),
    ]
