"""Real jobs under real faults, scored against each job's own step log."""

import pytest

from tests.support.recordings import CHECKPOINT, GLOO, LOADER, NCCL, RESNET, Recording, true_faults

RECORDINGS = [NCCL, CHECKPOINT, RESNET, LOADER]
PRESSURE = "pressure"
PROCESSES = r"^/proc/\d+/"
PRIVILEGED = r"^/proc/\d+/(io|wchan)"
NETWORK = "^/proc/net/"


def fault_at(stall, faults):
    [fault] = [fault for fault in faults if fault.start - 4 <= stall.start and stall.end <= fault.end + 4]
    return fault


@pytest.mark.parametrize("name", RECORDINGS)
def test_every_fault_is_found_in_time_with_its_cause_and_size_and_nothing_else(name, tmp_path):
    found, faults = Recording(name).replay(tmp_path), true_faults(name)

    assert [stall.cause for stall in found.stalls] == [fault.cause for fault in faults]
    for stall, fault in zip(found.stalls, faults, strict=True):
        assert (stall.start, stall.end) == pytest.approx((fault.start, fault.end), abs=4, rel=0)
        assert stall.detected - fault.start <= 20
        assert not fault.loss or stall.lost_fraction == pytest.approx(fault.loss, abs=0.05)
        assert found.gpu_seconds[stall.cause] == pytest.approx(stall.lost_gpu_seconds, abs=0.05)


def test_collectives_that_wait_on_the_cpu_and_files_on_fuse(tmp_path):
    found, faults = Recording(GLOO).replay(tmp_path), true_faults(GLOO)
    assert [stall.cause for stall in found.stalls] == [fault.cause for fault in faults]
    assert [stall.lost_fraction for stall in found.stalls] == pytest.approx([fault.loss for fault in faults], abs=0.1)


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_ledger_holds_each_second_in_which_the_gpu_was_held(name, tmp_path):
    recording = Recording(name)
    held = sum(bool(tick["gpus"][0]["nvmlDeviceGetComputeRunningProcesses()"]) for tick in recording.ticks)
    assert sum(recording.replay(tmp_path).gpu_seconds.values()) == pytest.approx(held)


@pytest.mark.parametrize(
    ("missing", "layer", "name", "causes"),
    [
        (PRESSURE, "pressure", RESNET, ["storage", "cpu"]),
        (PRESSURE, "pressure", CHECKPOINT, ["checkpoint", "idle"]),
        (PRESSURE, "pressure", NCCL, ["network", "straggler", "hang"]),
        (PRESSURE, "pressure", LOADER, ["cpu"]),
        (PROCESSES, "processes", RESNET, ["storage", "cpu"]),
        (PROCESSES, "processes", CHECKPOINT, ["checkpoint", "idle"]),
        (PROCESSES, "processes", NCCL, ["network", "straggler", "hang"]),
        (PROCESSES, "processes", LOADER, []),
        (f"{PRESSURE}|{PRIVILEGED}", "wait_channels", RESNET, ["storage", "cpu"]),
        (f"{PRESSURE}|{PRIVILEGED}", "process_io", CHECKPOINT, ["checkpoint", "idle"]),
        (f"{PRESSURE}|{PROCESSES}", "pressure", RESNET, ["unknown"]),
        (f"{PRESSURE}|{PROCESSES}", "processes", CHECKPOINT, []),
        (f"{PROCESSES}|diskstats", "disks", CHECKPOINT, ["unknown", "idle"]),
        ("^/sys/fs/cgroup/", "pressure", RESNET, ["storage", "cpu"]),
        (NETWORK, "tcp", NCCL, ["unknown", "hang"]),
        ("snmp", "tcp", NCCL, ["unknown", "unknown", "unknown"]),
        ("net/dev", "ethernet", NCCL, ["network", "unknown", "hang"]),
    ],
)
def test_with_files_taken_away_the_cause_is_right_or_unknown_and_the_gap_is_named(
    missing, layer, name, causes, tmp_path
):
    found = Recording(name).without_files(missing).replay(tmp_path)

    assert [stall.cause for stall in found.stalls] == causes
    for stall in found.stalls:
        assert stall.cause in (fault_at(stall, true_faults(name)).cause, "unknown")
        assert layer in stall.not_measured


@pytest.mark.parametrize("name", RECORDINGS)
def test_without_gpm_power_measures_the_work_with_less_confidence(name, tmp_path):
    found, faults = Recording(name).fail_nvml(0, None, 3, "GPM").replay(tmp_path), true_faults(name)

    assert [stall.cause for stall in found.stalls] == [fault.cause for fault in faults]
    for stall, fault in zip(found.stalls, faults, strict=True):
        assert not fault.loss or stall.lost_fraction == pytest.approx(fault.loss, abs=0.1)
        assert "gpu_activity" in stall.not_measured
        assert stall.confidence < 0.8


def test_with_utilisation_alone_a_starved_gpu_is_still_explained(tmp_path):
    found = Recording(RESNET).fail_nvml(0, None, 3, "GPM|Power|POWER").replay(tmp_path)
    assert [stall.cause for stall in found.stalls] == ["storage", "cpu"]
    assert found.stalls[0].evidence[0].endswith("by utilisation")


def test_while_nvml_fails_the_time_is_unmeasured_and_no_stall(tmp_path):
    found = Recording(RESNET).fail_nvml(45, 95, 999).replay(tmp_path)
    assert [stall.cause for stall in found.stalls] == ["cpu"]
    assert found.gpu_seconds["unmeasured"] == 50
    assert ("nvidia/0", "failing") in [(spot.source, spot.status) for spot in found.blind_spots]


def test_when_nvml_never_answers_nothing_is_claimed_and_the_reason_is_given(tmp_path):
    found = Recording(RESNET).fail_nvml(0, None, 999).replay(tmp_path)
    assert (found.stalls, found.gpu_seconds) == ([], {})
    assert "NVML_ERROR_UNKNOWN" in found.blind_spots[0].detail


def test_activity_that_sticks_at_zero_under_full_power_is_no_stall(tmp_path):
    stuck = dict.fromkeys(
        ("NVML_GPM_METRIC_GRAPHICS_UTIL", "NVML_GPM_METRIC_SM_UTIL", "NVML_GPM_METRIC_ANY_TENSOR_UTIL"), 0
    )
    assert Recording(CHECKPOINT, seconds=67).set_nvml(45, None, stuck).replay(tmp_path).stalls == []


def test_a_process_under_no_scheduler_is_a_job_too(tmp_path):
    recording = Recording(RESNET).without_files("^/sys/fs/cgroup/")
    for tick in recording.ticks:
        tick["files"] |= {
            path: "0::/user.slice/session-3.scope\n" for path in tick["files"] if path.endswith("/cgroup")
        }
    found = recording.replay(tmp_path)
    assert [(stall.job, stall.cause) for stall in found.stalls] == [("gpu01:943", "storage"), ("gpu01:943", "cpu")]
