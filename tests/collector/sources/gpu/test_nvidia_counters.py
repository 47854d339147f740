import pytest

from tests.collector.nodes import Node, gpu


@pytest.mark.parametrize(
    "errors",
    [
        ("NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL", "NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL"),
        ("NVML_FI_DEV_NVLINK_ERROR_DL_CRC(0)", "NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY(2)"),
        [f"NVML_FI_DEV_NVLINK_COUNT_{kind}({2**32 - 1})" for kind in ("RCV_ERRORS", "LINK_RECOVERY_EVENTS")],
        ("NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS(0)", "NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS(2)"),
    ],
    ids=["for the whole GPU", "for each link", "Blackwell", "Blackwell, for each link"],
)
def test_throttle_times_and_links_every_ten_seconds(errors):
    def gpus(n):
        answers = {f"nvmlDeviceGetNvLinkState({link})": state for link, state in enumerate([1, 0, 1])} | {
            "NVML_FI_DEV_NVLINK_LINK_COUNT": 3,
            "NVML_FI_DEV_PCIE_REPLAY_COUNTER": n * 5,
            "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN": n * 2 * 10**9,
        }
        return [gpu(answers=answers | dict.fromkeys(errors, n * 4))]

    node = Node().tick(gpus=gpus(1))
    assert node.tick(gpus=gpus(2), after_s=9).table("gpu_counters") == []
    assert node.tick(gpus=gpus(2)).table("gpu_counters") == [
        {"gpu": "GPU-a", "interval_ms": 10_000, "power_brake_ms": 2000, "pcie_replays": 5, "pcie_replays_total": 10}
        | {"nvlinks": 3, "nvlinks_up": 2, "nvlinks_lost": 0, "nvlink_errors": 8, "nvlink_errors_total": 16}
    ]


def test_a_gpu_without_them_has_nulls():
    assert Node().tick(gpus=[gpu()]).table("gpu_counters") == [{"gpu": "GPU-a"}]


def test_a_sleeping_link_is_up_and_unread_errors_are_reported():
    answers = {"NVML_FI_DEV_NVLINK_LINK_COUNT": 3}
    for link, (active, state) in enumerate([(1, 1), (0, 2), (0, 0)]):
        answers |= {f"nvmlDeviceGetNvLinkState({link})": active, f"NVML_FI_DEV_NVLINK_GET_STATE({link})": state}
    node = Node().tick(gpus=[gpu(answers=answers)])
    assert node.column("gpu_counters", "nvlinks_up") == [2]
    assert "NVLink errors" in node.health("nvidia/0").detail


def test_an_older_driver_gives_its_time_too_hot_under_the_older_name():
    node = Node()
    for level in (10**9, 4 * 10**9):
        node.tick(gpus=[gpu(answers={"NVML_FI_DEV_PERF_POLICY_THERMAL": level})], after_s=10)
    assert node.column("gpu_counters", "software_thermal_ms") == [3000]


@pytest.mark.parametrize(("mig", "lost"), [(0, 1), (1, 0)])
def test_a_link_that_was_up_stays_lost_unless_mig_turned_it_off(mig, lost):
    node = Node()
    for active, mode in [(1, 0), (0, mig), (0, mig)]:
        links = {"NVML_FI_DEV_NVLINK_LINK_COUNT": 2, "nvmlDeviceGetNvLinkState(0)": active}
        node.tick(gpus=[gpu(answers=links | {"nvmlDeviceGetMigMode()": [mode, mode]})], after_s=60)
    assert node.column("gpu_counters", "nvlinks_lost") == [lost]
