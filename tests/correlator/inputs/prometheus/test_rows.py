"""From series to rows. The series are constructed, but for the real pages in the samples."""

import numpy as np
import pytest

from stallscope_correlator.inputs.prometheus.reader import Reader
from tests.support.exporters import InMemory, T, series

NAN = np.nan
PRESSURE, POD = "node_pressure_io_waiting_seconds_total", "/kubepods/pod0f1e2d3c-0000-4000-8000-123456789abc"


def gpu(field, values, **labels):
    return series(f"DCGM_FI_{field}", values, **{"instance": "n1:9400", "UUID": "GPU-1", "gpu": 0} | labels)


def read(*families, with_gpu=True):
    power = [gpu("DEV_POWER_USAGE", [500.1, 500.2, 500.3, 500.4, 500.5])] * with_gpu
    return Reader(InMemory([*power, *families])).read(T, T + 120).frames


def column(frames, table, name):
    """By the number of the interval, from 1."""
    return {(time - T) // 30: value for time, value in frames[table].select("time", name).drop_nulls().iter_rows()}


@pytest.mark.parametrize(
    ("families", "expected_ms"),
    [
        ([series(PRESSURE, [0, 3, 6, 12, 15])], {1: 3000, 2: 3000, 3: 6000, 4: 3000}),
        ([series(PRESSURE, [90, 93, 1, 4, 7])], {1: 3000, 3: 3000, 4: 3000}),
        ([series(PRESSURE, [0, 3, NAN, 9, 12])], {1: 3000, 3: 3000, 4: 3000}),
        ([series(PRESSURE, [0, 3, 6])], {1: 3000, 2: 3000}),
        ([series(PRESSURE, [0, 6, 12], period_s=60)], dict.fromkeys((1, 2, 3, 4), 3000)),
        ([series(PRESSURE, range(10), period_s=15)], dict.fromkeys((1, 2, 3, 4), 2000)),
        (
            [series(PRESSURE, [0, 3, 6, 9, 12], replica="a"), series(PRESSURE, [1, 4, 7], phase_s=17, replica="b")],
            dict.fromkeys((1, 2, 3, 4), 3000),
        ),
    ],
    ids=["plain", "reset", "failed scrape", "ended", "slower", "faster", "two replicas, of which one stops"],
)
def test_a_counter_counts_once_and_a_gap_stays_a_gap(families, expected_ms):
    assert column(read(*families), "host", "io_pressure_ms") == expected_ms


def test_an_error_between_slow_scrapes_counts_once_and_a_stuck_counter_not_at_all():
    port, alive = {"device": "mlx5_0", "port": 1}, series(PRESSURE, [0] * 5)
    frames = read(
        alive,
        series("node_infiniband_link_downed_total", [0, 0, 1], period_s=60, **port),
        series("node_infiniband_symbol_error_total", [65_535] * 5, **port),
        series("node_infiniband_port_transmit_wait_total", [0] * 5, **port),
    )
    assert sum(column(frames, "rdma_port", "link_downs").values()) == 1
    assert column(frames, "rdma_port", "link_errors") == column(frames, "rdma_port", "transmit_wait_ticks") == {}


def test_a_mount_adds_up_its_operations_and_is_hung_only_if_it_does_not_answer():
    requests, error = "node_mountstats_nfs_operations_requests_total", "node_filesystem_device_error"
    frames = read(
        series(PRESSURE, [0] * 5),
        *(series(requests, [0, 10, 20, 20, 20], export="nfs:/a", operation=each) for each in ("READ", "GETATTR")),
        series(error, [0, 0, 0], device="nfs:/a"),
        series(error, [NAN, NAN, NAN, 1, 1], device="nfs:/a", device_error="mountpoint timeout"),
        series(error, [1] * 5, device="nfs:/b", device_error="permission denied"),
    )
    assert frames["mount"].select("file_system", "server", "operations", "hung").rows() == [
        *[("nfs:/a", "nfs", 20, 0)] * 2,
        *[("nfs:/a", "nfs", 0, 1)] * 2,
    ]


def test_a_gpu_has_one_holder_when_its_label_changes():
    frames = read(
        gpu("DEV_GPU_UTIL", [90, 90], hpc_job="7.batch"),
        gpu("DEV_GPU_UTIL", [NAN, NAN, 90], namespace="ops", pod="x", exported_namespace="lab", exported_pod="t-0"),
        gpu("DEV_GPU_UTIL", [NAN, NAN, NAN, 90, 0], namespace="gpu-operator", pod="nvidia-dcgm-exporter-x2k"),
        gpu("DEV_FB_USED", [NAN, NAN, NAN, 9000, 0]),
        with_gpu=False,
    )
    assert frames["gpu_holder"].sort("time")["workload"].to_list() == ["/slurm/job_7", "pod:lab/t-0", "unnamed", None]


def test_only_a_change_of_the_xid_is_an_event():
    frames = read(gpu("DEV_XID_ERRORS", [31, 31, 79, 79, 79]))
    assert column(frames, "event", "code") == {2: 79}


def test_values_that_do_not_change_grow_old():
    frames = read(gpu("DEV_POWER_USAGE", [500.1] * 5), with_gpu=False)
    assert column(frames, "gpu", "activity_age_ms") == {1: 53_000, 2: 83_000, 3: 113_000, 4: 143_000}


def test_mig_instances_count_their_card_once_and_keep_their_own_activity():
    frames = read(
        *(
            gpu(field, [value] * 5, GPU_I_ID=number, GPU_I_PROFILE="3g.40gb", hpc_job=number)
            for number, active in ((1, 0.7), (2, 0))
            for field, value in {"DEV_POWER_USAGE": 300, "DEV_GPU_UTIL": 0, "PROF_GR_ENGINE_ACTIVE": active}.items()
        ),
        with_gpu=False,
    )
    card = frames["gpu"].select("power_w", "utilisation_pct", "graphics_active_permille", "mig_enabled")
    assert card.rows() == [(300, None, 300, 1)] * 4
    own = frames["gpu_holder"].select("workload", "card_share_permille", "own_utilisation_pct").unique()
    assert sorted(own.rows()) == [("/slurm/job_1", 429, 70), ("/slurm/job_2", 429, 0)]


def test_jobs_cgroups_and_the_servers_power():
    frames = read(
        series("machine_cpu_cores", [8] * 5, instance="n1:10250"),
        series("container_cpu_usage_seconds_total", range(5), instance="n1:10250", id=POD, namespace="lab", pod="t-0"),
        series("cgroup_cpu_total_seconds", range(0, 10, 2), instance="n1:9306", cgroup="/slurm/uid_7/job_12"),
        series("cgroup_cpu_total_seconds", range(5), instance="n1:9306", cgroup="/user.slice/user-7.slice"),
        series("ipmi_dcmi_power_consumption_watts", [900, 900, 0, 950, 950], instance="n1-bmc"),
        series("ipmi_dcmi_power_consumption_watts", [300] * 5, instance="login-bmc"),
    )
    assert set(frames["cgroup"].select("workload", "cpu_ms").rows()) == {("pod:lab/t-0", 1000), ("/slurm/job_12", 2000)}
    assert frames["node_power"].select("host", "power_w").rows() == [("n1", 900), ("n1", 950), ("n1", 950)]
