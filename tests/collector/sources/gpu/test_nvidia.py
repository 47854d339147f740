import pytest

from tests.collector.nodes import MIB, PROCESSES, Node, gpu

BASIC = {"gpu": "GPU-a", "gpu_index": 0, "lost": 0, "power_w": 610}
ACTIVITY = {"utilisation_pct": 97, "memory_utilisation_pct": 40, "sm_active_permille": 813}
UNSUPPORTED = {"error": 3}


def seen(*ticks):
    node = Node()
    for answers in ticks:
        node.tick(gpus=[gpu(answers=answers)], driver="580.1")
    return node


def test_units():
    answers = {
        "NVML_GPM_METRIC_ANY_TENSOR_UTIL": 45.67,
        "NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC": 1234.4,
        "nvmlDeviceGetMemoryInfo()": {"total": 4096 * MIB, "used": 1024 * MIB},
        "nvmlDeviceGetEnforcedPowerLimit()": 650_000,
        "nvmlDeviceGetPowerManagementDefaultLimit()": 700_000,
        "nvmlDeviceGetTemperature(0)": 71,
        "nvmlDeviceGetClockInfo(1)": 1503,
        "nvmlDeviceGetClockInfo(2)": 3201,
        "nvmlDeviceGetCurrentClocksEventReasons()": 0x84,
        "nvmlDeviceGetRemappedRows()": [3, 2, 1, 0],
        "nvmlDeviceGetName()": "H200",
        "nvmlDeviceGetPciInfo()": {"busId": "0000:1B:00.0"},
    }
    node = seen(answers)
    assert node.table("gpu") == [
        BASIC
        | ACTIVITY
        | {"tensor_active_permille": 457, "nvlink_tx_mib_per_s": 1234, "memory_used_mib": 1024, "temperature_c": 71}
        | {"power_limit_w": 650, "default_power_limit_w": 700, "sm_clock_mhz": 1503, "memory_clock_mhz": 3201}
        | {"clock_reasons": 0x84, "remapped_correctable_rows": 3, "remapped_uncorrectable_rows": 2}
        | {"remap_pending": 1, "remap_failed": 0}
    ]
    assert node.table("gpu_info") == [
        {"gpu": "GPU-a", "model": "H200", "pci_address": "0000:1B:00.0", "driver": "580.1", "memory_total_mib": 4096}
    ]


def test_unsupported_calls_and_missing_sensors_are_null_and_no_fault():
    node = seen({"nvmlDeviceGetTemperature(0)": UNSUPPORTED, "NVML_FI_DEV_MEMORY_TEMP": 0})
    assert node.table("gpu") == [BASIC | ACTIVITY]
    assert {"source": "nvidia/0", "status": "ok", "dropped_values": 0} in node.table("source_health")


def test_impossible_values_are_dropped_and_counted():
    node = seen({"nvmlDeviceGetUtilizationRates()": {"gpu": 2619, "memory": 808_334_905}})
    assert node.table("gpu") == [BASIC | {"sm_active_permille": 813}]
    assert {"source": "nvidia/0", "status": "ok", "dropped_values": 2} in node.table("source_health")


def test_an_older_driver_gives_its_reasons_under_the_older_name():
    old = {"nvmlDeviceGetCurrentClocksEventReasons()": {"error": 13}, "nvmlDeviceGetCurrentClocksThrottleReasons()": 8}
    assert seen(old).column("gpu", "clock_reasons") == [8]


@pytest.mark.parametrize(("total", "new"), [(5, 2), (0, None)])
def test_ecc_errors_keep_their_level_and_survive_a_reset(total, new):
    [row] = seen(*({"nvmlDeviceGetTotalEccErrors(1, 0)": level} for level in (3, total))).table("gpu")
    assert (row["ecc_uncorrected_total"], row.get("ecc_uncorrected")) == (total, new)


def test_a_lost_gpu_keeps_its_name_and_leaves_the_others_reporting():
    node = Node().tick(gpus=[gpu(), gpu(uuid="GPU-b")])
    node.tick(gpus=[{name: {"error": 15} for name in gpu()}, gpu(uuid="GPU-b")], after_s=60)
    assert node.table("gpu") == [
        {"gpu": "GPU-a", "gpu_index": 0, "lost": 1},
        BASIC | ACTIVITY | {"gpu": "GPU-b", "gpu_index": 1},
    ]
    assert node.health("nvidia/0") == ("failing", "GPU-a does not answer: NVML_ERROR_GPU_IS_LOST")


def test_a_mig_card_is_counted_once_and_its_processes_name_their_instance():
    node = seen(
        {
            "nvmlDeviceGetMigMode()": [1, 1],
            "nvmlDeviceGetUtilizationRates()": UNSUPPORTED,
            "NVML_GPM_METRIC_SM_UTIL": UNSUPPORTED,
            PROCESSES: [{"pid": 10, "gpuInstanceId": 0, "usedGpuMemory": None}, {"pid": 11, "gpuInstanceId": 5}],
        }
    )
    assert node.table("gpu") == [BASIC | {"mig_enabled": 1}]
    assert node.column("gpu_holder", "mig_instance") == [0, 5]
    assert node.health("nvidia/0").status == "limited"


def test_a_gpu_whose_processes_cannot_be_listed_is_not_called_free():
    node = seen({PROCESSES: {"error": 4}})
    assert node.table("gpu_holder") == []
    assert node.health("nvidia/0") == ("limited", "cannot see the processes on it: NVML_ERROR_NO_PERMISSION")


@pytest.mark.parametrize(("clock", "stored"), [(1200, 1200), (1980, None)])
def test_an_application_clock_is_stored_only_where_it_was_changed(clock, stored):
    node = seen(
        {
            "nvmlDeviceGetApplicationsClock(1)": clock,
            "nvmlDeviceGetDefaultApplicationsClock(1)": 1980,
            "nvmlDeviceGetPowerManagementLimitConstraints()": [200_000, 700_000],
        }
    )
    assert (node.column("gpu", "set_sm_clock_mhz"), node.column("gpu", "max_power_limit_w")) == ([stored], [700])


@pytest.mark.parametrize(
    ("fabric", "domain"),
    [
        ({}, "00010203-0405-0607-0809-0a0b0c0d0e0f.7"),
        ({"clusterUuid": [0] * 16}, None),
        ({"clusterUuid": [300]}, None),
        ({"state": 2}, None),
        ({"status": 999}, None),
    ],
)
def test_the_nvlink_domain_is_named_once_a_gpu_has_joined_a_fabric_beyond_its_node(fabric, domain):
    joined = {"clusterUuid": list(range(16)), "cliqueId": 7, "state": 3, "status": 0}
    assert seen({"nvmlDeviceGetGpuFabricInfo()": joined | fabric}).column("gpu_info", "nvlink_domain") == [domain]
