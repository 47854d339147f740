"""No recording holds a thermal fault, so these edit recorded NVML values."""

import pytest

from tests.support.recordings import CHECKPOINT, RESNET, Recording
from tests.support.scenes import judge, phase

REASONS, CLOCK, TEMPERATURE = (
    "nvmlDeviceGetCurrentClocksEventReasons()",
    "nvmlDeviceGetClockInfo(1)",
    "nvmlDeviceGetTemperature(0)",
)


@pytest.mark.parametrize(("reasons", "speed"), [(0x20, 0.8), (0x48, 0.5), (0x24, 0.7), (0x08, 0.5)], ids=str)
def test_a_hot_gpu_whose_clock_falls(reasons, speed, tmp_path):
    changes = {REASONS: reasons, TEMPERATURE: 89, CLOCK: lambda mhz: round(mhz * speed)}
    recording = Recording(CHECKPOINT, seconds=67).set_nvml(45, None, changes)
    [stall] = recording.replay(tmp_path).stalls
    assert (stall.cause, stall.culprits, stall.summary) == ("thermal", ["gpu01"], "GPU 0 on gpu01 is slowed by heat")
    assert stall.start - recording.began == pytest.approx(44, abs=4)
    assert stall.lost_fraction == pytest.approx(1 - speed, abs=0.07)
    assert any(line.startswith("temperature: 89 °C (normal ") for line in stall.evidence)


def test_a_gpu_that_gives_no_reasons_is_judged_by_its_temperature(tmp_path):
    recording = Recording(CHECKPOINT, seconds=67).fail_nvml(0, None, 3, "(?i)reason")
    [stall] = recording.set_nvml(45, None, {TEMPERATURE: 89, CLOCK: 900}).replay(tmp_path).stalls
    assert (stall.cause, stall.confidence, stall.not_measured) == ("thermal", 0.95, ["clock_reasons", "rdma"])


def test_a_gpu_that_is_throttled_from_its_first_step(tmp_path):
    changes = {REASONS: 0x48, TEMPERATURE: 90, CLOCK: 990}
    [stall] = Recording(RESNET, seconds=50).set_nvml(0, None, changes).replay(tmp_path).stalls
    assert (stall.cause, stall.lost_fraction) == ("thermal", pytest.approx(0.5, abs=0.05))


@pytest.mark.parametrize("changes", [{TEMPERATURE: 86}, {TEMPERATURE: 88, REASONS: 0x24}], ids=["hot", "flagged"])
def test_heat_that_costs_no_clock_is_silent(changes, tmp_path):
    assert Recording(CHECKPOINT, seconds=67).set_nvml(45, None, changes).replay(tmp_path).stalls == []


def test_heat_that_costs_no_clock_does_not_take_the_blame_for_a_slow_disk(tmp_path):
    found = Recording(RESNET, seconds=100).set_nvml(50, 86, {TEMPERATURE: 88, REASONS: 0x20}).replay(tmp_path)
    assert [stall.cause for stall in found.stalls] == ["storage"]


def test_a_gpu_that_was_always_hot_is_named_when_it_slows_further():
    def hot(seconds, mhz):
        return phase("lm", seconds, gpu={"clock_reasons": 0x48, "temperature_c": 90, "sm_clock_mhz": mhz})

    assert {stall.part_kind for stall in judge(hot(60, 1400) + hot(40, 700)).stalls} == {"gpu"}
