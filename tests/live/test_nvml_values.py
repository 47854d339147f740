"""`record`, `replay` and `sql`, through the real nvidia-ml-py, give what the driver said in each column's unit."""

import os
import subprocess

import pytest

from tests.live.rig.gpu import Gpu, environment
from tests.support.commands import AGENT, STALLSCOPE, output, sql

BUSY, FREE, TIME_SLICED, MIG = (f"GPU-stand-in-{index}" for index in range(4))


@pytest.fixture(scope="module")
def data(nvml_library, tmp_path_factory):
    folder = tmp_path_factory.mktemp("values")
    busy, _, time_sliced, mig = (Gpu.at(folder, index) for index in range(4))
    for gpu in (busy, time_sliced, mig):
        gpu.pid = os.getpid()
        gpu.compute.start()
    # Not a child of the job, so that it is another workload.
    idle = subprocess.run(["sh", "-c", "sleep 20 >&- 2>&- & echo $!"], capture_output=True, check=True)
    time_sliced.idle_pid = mig.idle_pid = int(idle.stdout)
    mig.mig = 1
    # Long enough for two readings of the counters that are read every 10 seconds.
    output(AGENT, "record", folder / "node.jsonl.gz", "--seconds", 13, env=environment(nvml_library, folder))
    output(STALLSCOPE, "replay", folder / "node.jsonl.gz", "--data", folder / "data")
    return folder / "data"


def assert_latest(data, table, gpu, **expected):
    query = f"SELECT {', '.join(expected)} FROM {table} WHERE gpu = '{gpu}' ORDER BY time DESC LIMIT 1"
    assert sql(query, data) == [expected]


def test_plain_calls(data):
    assert_latest(
        data,
        "gpu",
        BUSY,
        lost=0,
        utilisation_pct=100,
        memory_utilisation_pct=30,
        memory_used_mib=61440,
        power_w=650,
        power_limit_w=700,
        temperature_c=61,
        sm_clock_mhz=1755,
        max_sm_clock_mhz=1980,
        memory_clock_mhz=3201,
    )


def test_each_gpu_has_its_own_activity(data):
    assert_latest(data, "gpu", BUSY, sm_active_permille=900, tensor_active_permille=400, pcie_rx_mib_per_s=1500)
    assert_latest(data, "gpu", FREE, sm_active_permille=0, tensor_active_permille=0, pcie_rx_mib_per_s=0)


def test_activity_is_null_until_there_are_two_samples(data):
    query = f"SELECT power_w, sm_active_permille FROM gpu WHERE gpu = '{BUSY}' ORDER BY time LIMIT 1"
    assert sql(query, data) == [{"power_w": 650, "sm_active_permille": None}]


def test_field_values_of_both_widths(data):
    assert_latest(data, "gpu", BUSY, memory_temperature_c=72)
    query = f"SELECT sum(power_cap_ms) / sum(interval_ms) AS capped FROM gpu_counters WHERE gpu = '{BUSY}'"
    assert sql(query, data) == [{"capped": pytest.approx(1, abs=0.2)}]


def test_identity(data):
    assert_latest(
        data,
        "gpu_info",
        FREE,
        model="Stand-in",
        driver="580.0.1",
        nvlink_domain="ab000000-0000-0000-0000-000000000001.7",
        pci_address="00000000:19:00.0",
        memory_total_mib=81920,
    )


def test_process_list(data):
    assert_latest(data, "gpu_holder", BUSY, pid=os.getpid(), memory_used_mib=60000, mig_instance=None)
    assert_latest(data, "gpu_holder", FREE, pid=None)


@pytest.mark.parametrize(
    ("gpu", "idle", "job"),
    [
        (TIME_SLICED, ["time_slicing", None, 0, None], ["time_slicing", None, 99, None]),
        (MIG, ["mig", 143, 0, 0], ["mig", 429, 100, 900]),
    ],
)
def test_each_process_on_a_shared_gpu_has_its_own_work(data, gpu, idle, job):
    query = f"""
        SELECT DISTINCT ON (pid) sharing, card_share_permille, own_utilisation_pct, own_sm_active_permille
        FROM gpu_holder WHERE gpu = '{gpu}' ORDER BY memory_used_mib, time DESC
    """
    assert [list(row.values()) for row in sql(query, data)] == [idle, job]
    assert_latest(data, "gpu_holder", BUSY, sharing=None, own_utilisation_pct=None)


def test_old_drivers_name_for_clock_reasons_is_tried(data):
    assert_latest(data, "gpu", BUSY, clock_reasons=0x4)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        pytest.param("gpu", "ecc_uncorrected_total", id="missing symbol"),
        pytest.param("gpu_info", "serial", id="refused call"),
        pytest.param("gpu", "dram_active_permille", id="refused metric"),
        pytest.param("gpu_counters", "pcie_replays_total", id="refused field"),
    ],
)
def test_unsupported_gives_null(data, table, column):
    assert_latest(data, table, BUSY, **{column: None})
