"""All pages here are constructed."""

from pathlib import Path

import pytest
from hypothesis import given

from stallscope_collector.sources.kernel.log import SOURCE as KERNEL_LOG
from tests.collector.nodes import MIB, gpu
from tests.collector.sources.gpu.nodes import DCGM_URL, NVIDIA_DRIVER, GpuNode, dcgm_page, lines
from tests.support.damage import damaged

CARD = {"gpu": "GPU-a", "gpu_index": 0, "lost": 0, "activity_age_ms": 0}
NO_GPM = {"NVML_GPM_METRIC_SM_UTIL": {"error": 3}}
UP_TO_4_8 = dcgm_page(
    DEV_GPU_UTIL=97, DEV_SM_CLOCK=1410, DEV_POWER_USAGE=311.6, DEV_FB_USED=2048, PROF_GR_ENGINE_ACTIVE=0.8126
)
FROM_4_9 = dcgm_page(
    DEV_GPU_UTIL_RATIO=0.97,
    DEV_SM_CLOCK_HERTZ="1.41e+09",
    DEV_BOARD_POWER_WATTS=311.6,
    DEV_FB_USED_BYTES=2048 * MIB,
    PROF_GR_ENGINE_UTIL_RATIO=0.8126,
)
SET_1_X = lines(
    "dcgm_",
    {"gpu": 0, "uuid": "GPU-a"},
    {
        "gpu_utilization": 97,
        "sm_clock": 1410,
        "power_usage": 311.6,
        "fb_used": 2048,
        "fi_prof_gr_engine_active": 0.8126,
    },
)
READ = {"utilisation_pct": 97, "sm_clock_mhz": 1410, "power_w": 312, "memory_used_mib": 2048}
READ |= {"graphics_active_permille": 813}


@pytest.mark.parametrize("page", [UP_TO_4_8, FROM_4_9, SET_1_X])
def test_every_release_gives_the_same_row(page):
    assert GpuNode().dcgm(page).table("gpu") == [CARD | READ]


def test_percent_under_the_ratios_name():
    node = GpuNode()
    assert node.dcgm(dcgm_page(DEV_GPU_UTIL_RATIO=1)).column("gpu", "utilisation_pct") == [100]
    assert node.dcgm(dcgm_page(DEV_GPU_UTIL_RATIO=64)).column("gpu", "utilisation_pct") == [64]
    assert node.dcgm(dcgm_page(DEV_GPU_UTIL_RATIO=1)).column("gpu", "utilisation_pct") == [1]


@pytest.mark.parametrize(
    ("value", "dropped"),
    [
        (2147483634, 0),
        (9223372036854775794, 0),
        ("9.223372036854776e+18", 0),
        (2**47 + 1, 0),
        (2619, 1),
        (808334905, 1),
    ],
)
def test_blanks_are_null_and_impossible_values_are_counted_too(value, dropped):
    node = GpuNode().dcgm(dcgm_page(DEV_GPU_UTIL=value, DEV_POWER_USAGE=70))
    assert (node.table("gpu"), node.dropped("dcgm")) == ([CARD | {"power_w": 70}], dropped)


def test_a_mig_card_is_counted_once_and_its_instances_by_their_size():
    def instance(number, profile, active, used):
        labels = {"GPU_I_ID": number, "GPU_I_PROFILE": profile}
        return dcgm_page(labels, DEV_POWER_USAGE=200, DEV_GPU_UTIL=0, PROF_GR_ENGINE_ACTIVE=active, DEV_FB_USED=used)

    node = GpuNode().dcgm(instance(1, "3g.40gb", 0.9, 1000) + instance(9, "1g.10gb", 0.1, 24))
    expected = {"mig_enabled": 1, "power_w": 200, "graphics_active_permille": 400, "memory_used_mib": 1024}
    assert node.table("gpu") == [CARD | expected]


def test_samples_repeated_for_each_job_give_one_row_and_a_holder_each():
    page = "".join(dcgm_page({"hpc_job": job}, DEV_POWER_USAGE=300, DEV_FB_USED=10) for job in (41, 42))
    node = GpuNode().dcgm(page + dcgm_page({"gpu": 1, "UUID": "GPU-b"}, DEV_POWER_USAGE=60))
    assert node.table("gpu")[0] == CARD | {"power_w": 300, "memory_used_mib": 10}
    assert node.table("gpu_holder") == [
        {"gpu": "GPU-a", "workload": "/slurm/job_41"},
        {"gpu": "GPU-a", "workload": "/slurm/job_42"},
        {"gpu": "GPU-b"},
    ]


def test_an_exporter_that_names_no_jobs_calls_no_gpu_free():
    assert GpuNode().dcgm(UP_TO_4_8).table("gpu_holder") == []


def test_repeated_values_age_until_they_are_dropped():
    node = GpuNode().dcgm(UP_TO_4_8)
    assert node.dcgm(UP_TO_4_8 + "go_goroutines 9\n", after_s=29).column("gpu", "activity_age_ms") == [29_000]
    later = UP_TO_4_8.replace("0.8126", "0.8127")
    assert node.dcgm(later).column("gpu", "activity_age_ms") == [0]
    assert node.dcgm(later, after_s=76).table("gpu") == []
    assert "none changed in 75 s" in node.health("dcgm").detail


def test_activity_that_freezes_alone_ages_and_is_then_dropped():
    def seen(second):
        page = dcgm_page(PROF_SM_ACTIVE=0.812345, DEV_POWER_USAGE=300 + second)
        page += dcgm_page({"UUID": "GPU-b"}, PROF_SM_ACTIVE=0.8 + second / 10**6, DEV_POWER_USAGE=300)
        page += dcgm_page({"UUID": "GPU-idle"}, PROF_SM_ACTIVE=0, DEV_POWER_USAGE=60)
        node.dcgm(page, after_s=40)
        return list(zip(node.column("gpu", "sm_active_permille"), node.column("gpu", "activity_age_ms"), strict=True))

    node = GpuNode()
    assert seen(0) == [(812, 0), (800, 0), (0, 0)]
    assert seen(40) == [(812, 40_000), (800, 0), (0, 0)]
    assert seen(80) == [(None, 0), (800, 0), (0, 0)]
    assert (node.column("gpu", "power_w")[0], node.health("dcgm").status) == (380, "limited")


def test_a_new_label_does_not_make_old_readings_young():
    node = GpuNode().dcgm(dcgm_page(DEV_GPU_UTIL=100, DEV_POWER_USAGE=690.123))
    node.dcgm(dcgm_page({"pod": "new"}, DEV_GPU_UTIL=100, DEV_POWER_USAGE=690.123), after_s=20)
    assert node.column("gpu", "activity_age_ms") == [20_000]


@pytest.mark.parametrize(("utilisation", "activity"), [(100, None), (0, 0)])
def test_activity_at_0_is_not_believed_beside_full_utilisation(utilisation, activity):
    page = dcgm_page(PROF_GR_ENGINE_ACTIVE=0, PROF_PIPE_TENSOR_ACTIVE=0, DEV_GPU_UTIL=utilisation)
    assert GpuNode().dcgm(page).column("gpu", "tensor_active_permille") == [activity]


@pytest.mark.parametrize(
    ("model", "limits", "highest"),
    [("NVIDIA H100 PCIe", {}, 350), ("NVIDIA H100 PCIe", {"DEV_POWER_MGMT_LIMIT_MAX": 310}, 310), ("New", {}, None)],
)
def test_a_page_without_power_limits_gets_the_models_rating(model, limits, highest):
    page = dcgm_page({"modelName": model}, DEV_POWER_USAGE=70, **limits)
    assert GpuNode().dcgm(page).column("gpu", "max_power_limit_w") == [highest]


def test_blackwells_nvlink_errors_and_domain():
    cluster = "7b968a6d-c8aa-45e1-9e07-e1e51be99c31"
    counters = {"DEV_NVLINK_COUNT_RX_ERRORS": 3, "DEV_NVLINK_RECOVERY_EVENT_TOTAL": 1, "DEV_FABRIC_CLIQUE_ID": 32766}
    counters["DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS"] = 0
    node = GpuNode().dcgm(dcgm_page({"DCGM_FI_DEV_FABRIC_CLUSTER_UUID": cluster}, DEV_POWER_USAGE=70, **counters))
    assert node.column("gpu_counters", "nvlink_errors_total") == [4]
    assert node.column("gpu_info", "nvlink_domain") == [f"{cluster}.32766"]


def test_another_nodes_page_is_refused():
    node = GpuNode()
    for second, inputs in enumerate([{"gpus": [gpu()]}, {"gpus": [gpu()]}, {"driver_error": -1}]):
        node.dcgm(dcgm_page({"UUID": "GPU-other"}, DEV_POWER_USAGE=70, DEV_XID_ERRORS=79 * second), **inputs)
        assert ("GPU-other" in node.column("gpu", "gpu"), node.events("xid")) == (False, [])
    assert "internalTrafficPolicy" in node.health("dcgm").detail


def test_there_is_a_row_each_second_between_two_fetches():
    node = GpuNode(dcgm={}).dcgm(UP_TO_4_8)
    assert [node.dcgm(UP_TO_4_8).column("gpu", "activity_age_ms") for _ in range(6)] == [
        [n * 1000] for n in range(1, 7)
    ]


def test_nvml_wins_and_the_exporter_fills_in_by_uuid_not_index():
    page = dcgm_page({"gpu": 1, "hpc_job": 7}, PROF_SM_ACTIVE=0.5, DEV_POWER_USAGE=100)
    page += dcgm_page({"UUID": "GPU-b"}, PROF_SM_ACTIVE=0.2, DEV_GPU_TEMP=50)
    node = GpuNode().dcgm(page, gpus=[gpu(answers=NO_GPM), gpu(uuid="GPU-b")])
    direct = {"lost": 0, "utilisation_pct": 97, "memory_utilisation_pct": 40, "power_w": 610}
    assert node.table("gpu") == [
        direct | {"gpu": "GPU-a", "gpu_index": 0, "sm_active_permille": 500, "activity_age_ms": 0},
        direct | {"gpu": "GPU-b", "gpu_index": 1, "sm_active_permille": 813, "temperature_c": 50},
    ]
    assert [len(node.table(name)) for name in ("gpu_info", "gpu_counters", "gpu_holder")] == [2, 2, 2]
    assert node.health("nvidia/0").status == node.health("gpu_inventory").status == "ok"


def test_it_stands_in_while_nvml_is_let_go():
    node = GpuNode().dcgm(UP_TO_4_8, gpus=[gpu()])
    assert node.dcgm(UP_TO_4_8, driver_error=-1).column("gpu", "power_w") == [312]
    assert node.dcgm(UP_TO_4_8, gpus=[gpu()]).column("gpu", "power_w") == [610]


@pytest.mark.parametrize(("power", "activity"), [(380, None), (70, 0)])
def test_activity_at_0_is_not_believed_at_full_power(power, activity):
    page = dcgm_page(PROF_SM_ACTIVE=0, PROF_PIPE_TENSOR_ACTIVE=0, DEV_POWER_USAGE=power, DEV_ENFORCED_POWER_LIMIT=400)
    node = GpuNode().dcgm(page)
    assert node.column("gpu", "sm_active_permille") == node.column("gpu", "tensor_active_permille") == [activity]


def test_cap_and_brake_stay_apart_and_increases_are_given_once():
    def page(n):
        brake = {"DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN_NS": n * 2 * 10**9}
        counters = {"DEV_POWER_VIOLATION": n * 25 * 10**9, "DEV_PCIE_REPLAY_COUNTER": n * 3, "DEV_ECC_DBE_VOL_TOTAL": n}
        return dcgm_page(
            DEV_CLOCK_THROTTLE_REASONS=0x84, DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL=n / 2, **brake | counters
        )

    node = GpuNode().dcgm(page(4)).dcgm(page(5), after_s=30)
    assert node.table("gpu_counters") == [
        {"gpu": "GPU-a", "interval_ms": 30_000, "power_cap_ms": 25_000, "power_brake_ms": 2000}
        | {"software_thermal_ms": 500, "pcie_replays": 3, "pcie_replays_total": 15}
    ]
    assert (node.column("gpu", "clock_reasons"), node.column("gpu", "ecc_uncorrected")) == ([0x84], [1])
    assert (node.dcgm(page(5)).table("gpu_counters"), node.column("gpu", "ecc_uncorrected")) == ([], [0])
    assert node.dcgm(page(1)).column("gpu_counters", "power_cap_ms") == [None]


def xid_page(code, second):
    return dcgm_page({"pci_bus_id": "00000000:A8:00.0"}, DEV_POWER_USAGE=70 + second, DEV_XID_ERRORS=code)


def test_only_a_change_of_the_xid_gauge_is_an_event():
    node = GpuNode()
    found = [node.dcgm(xid_page(code, n)).events("xid") for n, code in enumerate([31, 31, 79, 79, "NaN", 79, 0, 79])]
    assert [[event["code"] for event in events] for events in found] == [[], [], [79], [], [], [], [], [79]]
    event = found[2][0]
    assert [event[name] for name in ("gpu", "device", "severity", "layer")] == [
        "GPU-a",
        "0000:a8:00.0",
        "critical",
        "hardware",
    ]


@pytest.mark.parametrize(("readable", "events"), [({"/dev/kmsg": True}, 0), ({}, 1)])
def test_the_kernel_log_is_preferred(readable, events):
    node = GpuNode(KERNEL_LOG).dcgm(xid_page(0, 0)).dcgm(xid_page(79, 1), answers={"access": readable})
    assert len(node.events("xid")) == events


def test_it_is_looked_for_only_beside_a_driver_and_missed_only_if_asked_for():
    assert GpuNode().tick(answers={"pages": {DCGM_URL: UP_TO_4_8}}).table("gpu") == []
    assert GpuNode().tick(NVIDIA_DRIVER).health("dcgm").status == "absent"
    url = "http://exporter.example/metrics"
    assert GpuNode(dcgm={"url": url}).tick().health("dcgm").status == "failing"
    assert GpuNode(dcgm={"url": url}).tick(answers={"pages": {url: UP_TO_4_8}}).table("gpu") == [CARD | READ]


def test_the_counters_file_turns_on_what_a_stock_page_lacks():
    assert (
        "why clocks fall, the power limit (start dcgm-exporter with"
        in GpuNode().dcgm(UP_TO_4_8).health("gpu_inventory").detail
    )
    listed = (Path(__file__).parents[4] / "deploy" / "dcgm-counters.csv").read_text().splitlines()
    fields = [line.split(",") for line in listed if line and not line.startswith("#")]
    node = GpuNode().dcgm(dcgm_page(**{name.removeprefix("DCGM_FI_"): 1 for name, _, _ in fields}))
    [row] = [row for row in node.rows if row.table == "gpu"]
    assert [name for name in row.columns if getattr(row, name) is None] == [
        "mig_enabled",
        "set_sm_clock_mhz",
        "ecc_corrected",
        "ecc_uncorrected",
        "interval_ms",
    ]
    assert node.health("gpu_inventory").status == "ok"


@given(
    damaged(
        dcgm_page(
            {"UUID": "GPU-b", "GPU_I_ID": 1, "GPU_I_PROFILE": "2g.20gb"},
            DEV_GPU_UTIL_RATIO=0.5,
            DEV_XID_ERRORS=3,
            DEV_FB_USED=4,
        )
    )
)
def test_damage_costs_no_other_gpu(text):
    node = GpuNode().dcgm(f"{text}\n{UP_TO_4_8}")
    assert CARD | READ in node.table("gpu")
    assert not node.surprises()


def test_a_damaged_line_is_counted():
    node = GpuNode().dcgm(UP_TO_4_8 + 'DCGM_FI_DEV_GPU_TEMP{gpu="0",UUID="GPU-a"} 4x\n')
    assert (node.table("gpu"), node.dropped("dcgm")) == ([CARD | READ], 1)
