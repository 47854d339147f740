"""No recording holds a power fault, so these edit recorded NVML values."""

import pytest

from tests.support.recordings import NCCL, RESNET, Recording
from tests.support.scenes import edit, gaps, judge, on_gpus, only_stall, phase, times

REASONS, CLOCK, LIMIT, POWER = (
    "nvmlDeviceGetCurrentClocksEventReasons()",
    "nvmlDeviceGetClockInfo(1)",
    "nvmlDeviceGetEnforcedPowerLimit()",
    "nvmlDeviceGetPowerUsage()",
)


@pytest.mark.parametrize(
    ("changes", "speed", "evidence"),
    [
        ({REASONS: 0x88, POWER: 250_000}, 0.25, "time under the power brake: 100% (normal 0%)"),
        ({REASONS: 0x04, POWER: 400_000, LIMIT: 400_000}, 0.7, "power limit: 400 W (normal 700 W)"),
        ({REASONS: 0x08, POWER: 350_000}, 0.5, "time under the power brake: 100% (normal 0%)"),
    ],
)
def test_a_brake_or_a_lowered_limit(changes, speed, evidence, tmp_path):
    recording = Recording(NCCL, seconds=50).set_nvml(30, None, changes | {CLOCK: lambda mhz: round(mhz * speed)})
    [stall] = recording.replay(tmp_path).stalls
    assert (stall.cause, stall.culprits) == ("power", ["gpu01"])
    assert stall.lost_fraction == pytest.approx(1 - speed, abs=0.05)
    assert evidence in stall.evidence


def test_the_normal_cap_at_full_load_is_silent_even_when_it_begins_midway(tmp_path):
    changes = {REASONS: 0x04, POWER: 700_000, CLOCK: 1880}
    assert Recording(RESNET, seconds=50).set_nvml(30, None, changes).replay(tmp_path).stalls == []


def test_a_lowered_limit_that_the_job_stays_under_is_silent(tmp_path):
    assert Recording(RESNET, seconds=50).set_nvml(30, None, {LIMIT: 640_000}).replay(tmp_path).stalls == []


LOW_LIMIT = {"power_limit_w": 400, "power_w": 400, "clock_reasons": 0x04, "sm_clock_mhz": times(0.7)}


@pytest.mark.parametrize(("others", "chronic"), [({}, False), (LOW_LIMIT, True)], ids=["one GPU", "the whole fleet"])
def test_a_limit_that_was_low_from_the_start_pages_unless_every_gpu_has_it(others, chronic):
    other_job = edit(phase("lm", 60, gpu=others), gpu_holder={"workload": "/job_8"})
    [stall] = [each for each in judge(phase("lm", 60, gpu=LOW_LIMIT), n2=other_job).stalls if each.job == "7"]
    assert (stall.cause, stall.chronic, stall.culprits) == ("power", chronic, [] if chronic else ["n1"])


def test_a_clock_that_falls_for_no_reported_reason_was_set_low(tmp_path):
    [stall] = Recording(NCCL, seconds=50).set_nvml(30, None, {REASONS: 0x02, CLOCK: 900}).replay(tmp_path).stalls
    assert (stall.cause, stall.culprits) == ("power", ["gpu01"])
    assert any(line.startswith("SM clock: 900 MHz") for line in stall.evidence)


def test_without_the_drivers_reasons_a_slow_gpu_is_found_while_its_peers_idle():
    slow, waiting = ({"sm_clock_mhz": times(0.5)}, gaps(0.5))
    scene = on_gpus(*(phase("lm", 40) + phase("lm", 30, gpu=each) for each in (waiting, slow, waiting, waiting)))
    found = judge(edit(scene, gpu={"clock_reasons": None}, gpu_counters=None))
    assert only_stall(found, "power", 40, 70, loss=0.5).part == "n1-GPU-1"


@pytest.mark.parametrize(("power_w", "causes"), [(350, ["power"]), (690, [])])
def test_without_the_drivers_reasons_a_low_clock_at_the_rated_power_is_normal(power_w, causes):
    scene = phase("lm", 40) + phase("lm", 30, gpu={"sm_clock_mhz": times(0.7), "power_w": power_w})
    found = judge(edit(scene, gpu={"clock_reasons": None}, gpu_counters=None))
    assert [stall.cause for stall in found.stalls if stall.cause == "power"] == causes
