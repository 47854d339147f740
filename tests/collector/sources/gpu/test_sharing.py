"""MIG, time-slicing and MPS. All answers here are constructed."""

import pytest

from tests.collector.nodes import MIB, PROCESSES, gpu, process
from tests.collector.sources.gpu.nodes import GpuNode, dcgm_page

UTILISATION = "nvmlDeviceGetProcessUtilization()"
NOT_FOUND, UNSUPPORTED = {"error": 6}, {"error": 3}
JOBS = process(10, cgroup="0::/slurm/job_1") | process(11, cgroup="0::/slurm/job_1")
JOBS |= process(20, cgroup="0::/slurm/job_2") | process(800, name="nvidia-cuda-mps")
MIG = {
    "nvmlDeviceGetMigMode()": [1, 1],
    "nvmlDeviceGetUtilizationRates()": UNSUPPORTED,
    "nvmlDeviceGetMaxMigDeviceCount()": 7,
    "mig0/nvmlDeviceGetGpuInstanceId()": 2,
    "mig0/nvmlDeviceGetAttributes()": {"gpuInstanceSliceCount": 3},
    PROCESSES: [{"pid": 10, "gpuInstanceId": 2}],
}


def samples(*pairs):
    return [{"pid": pid, "smUtil": percent, "memUtil": percent // 2} for pid, percent in pairs]


def holders(card, *columns):
    node = GpuNode().tick(JOBS, [card]).tick(JOBS, [card])
    return [tuple(row.get(column) for column in ("pid", *columns)) for row in node.table("gpu_holder")]


def test_time_slicing_tells_a_bystander_from_the_job():
    card = gpu(10, 20, answers={UTILISATION: samples((10, 90), (10, 94))})
    assert holders(card, "sharing", "own_utilisation_pct", "own_memory_utilisation_pct") == [
        (10, "time_slicing", 92, 46),
        (20, "time_slicing", 0, 0),
    ]


def test_processes_of_one_job_do_not_share():
    card = gpu(10, 11, answers={UTILISATION: samples((10, 90))})
    assert holders(card, "sharing", "own_utilisation_pct") == [(10, None, None), (11, None, None)]


@pytest.mark.parametrize(
    ("answer", "card_pct", "own"), [(NOT_FOUND, 0, 0), (NOT_FOUND, 97, None), (UNSUPPORTED, 0, None)]
)
def test_no_sample_means_no_work_only_on_an_idle_card(answer, card_pct, own):
    card = gpu(10, 20, answers={UTILISATION: answer, "nvmlDeviceGetUtilizationRates()": {"gpu": card_pct}})
    assert holders(card, "own_utilisation_pct") == [(10, own), (20, own)]


@pytest.mark.parametrize("listed", [[800], [800, 10, 20]])
@pytest.mark.parametrize(("booked_to", "own"), [(800, [None, None]), (10, [90, 0])])
def test_mps_clients_replace_their_server(listed, booked_to, own):
    clients = [{"pid": pid, "usedGpuMemory": MIB} for pid in (10, 20)]
    answers = {"nvmlDeviceGetMPSComputeRunningProcesses()": clients, UTILISATION: samples((booked_to, 90))}
    found = holders(gpu(*listed, answers=answers), "sharing", "own_utilisation_pct")
    assert found == [(10, "mps", own[0]), (20, "mps", own[1])]


@pytest.mark.parametrize(("clients", "holder"), [([], None), (UNSUPPORTED, 800)])
def test_a_gpu_with_only_an_mps_server_is_free_if_it_is_known_to_have_no_clients(clients, holder):
    assert holders(gpu(800, answers={"nvmlDeviceGetMPSComputeRunningProcesses()": clients})) == [(holder,)]


def test_a_mig_instance_has_its_share_and_its_activity():
    activity = {"NVML_GPM_METRIC_GRAPHICS_UTIL(2)": 99.4, "NVML_GPM_METRIC_SM_UTIL(2)": 81.26}
    columns = "sharing", "card_share_permille", "own_utilisation_pct", "own_sm_active_permille"
    assert holders(gpu(answers=MIG | activity), *columns) == [(10, "mig", 429, 99, 813)]


def test_a_gpu_that_stops_answering_keeps_its_holders_share_but_no_activity():
    node = GpuNode().tick(JOBS, [gpu(answers=MIG | {"NVML_GPM_METRIC_SM_UTIL(2)": 80})])
    [row] = node.tick(JOBS, [gpu(answers=MIG | {PROCESSES: {"error": 999}})]).table("gpu_holder")
    assert (row["card_share_permille"], row.get("own_sm_active_permille")) == (429, None)


def test_without_the_mig_monitor_permission_each_instance_is_asked():
    refused = MIG | {PROCESSES: {"error": 4}}
    assert holders(gpu(answers=refused | {f"mig0/{PROCESSES}": MIG[PROCESSES]}), "mig_instance") == [(10, 2)]
    node = GpuNode().tick(JOBS, [gpu(answers=refused | {f"mig0/{PROCESSES}": []})])
    assert node.table("gpu_holder") == []
    assert "nvidia-modprobe" in node.health("nvidia/0").detail


def instance(number, profile, job, active):
    labels = {"GPU_I_ID": number, "GPU_I_PROFILE": profile, "hpc_job": job}
    return dcgm_page(labels, DEV_POWER_USAGE=200, PROF_GR_ENGINE_ACTIVE=active, PROF_SM_ACTIVE=active / 2)


def test_before_hopper_an_instances_activity_is_the_exporters():
    node = GpuNode().dcgm(instance(2, "3g.40gb", 1, 0.9), JOBS, gpus=[gpu(answers=MIG)])
    [row] = node.table("gpu_holder")
    assert (row["pid"], row["own_sm_active_permille"], row["own_activity_age_ms"]) == (10, 450, 0)
    assert node.health("nvidia/0").status == "ok"


def test_the_exporter_alone_gives_each_job_its_instance():
    node = GpuNode().dcgm(instance(2, "3g.40gb", 1, 0.9) + instance(9, "1g.10gb", 2, 0))
    columns = "workload", "mig_instance", "card_share_permille", "own_utilisation_pct"
    assert [[row[column] for column in columns] for row in node.table("gpu_holder")] == [
        ["/slurm/job_1", 2, 429, 90],
        ["/slurm/job_2", 9, 143, 0],
    ]
