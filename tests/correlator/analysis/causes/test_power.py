"""No recording holds a power fault, so these edit recorded NVML values."""

import pytest

from tests.support.recordings import CHECKPOINT, NCCL, RESNET, Recording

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
        ({REASONS: 0x08, POWER: 350_000}, 0.5, "time in hardware slowdown: 100% (normal 0%)"),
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


def test_a_limit_that_a_site_sets_for_good_is_the_jobs_normal(tmp_path):
    changes = {LIMIT: 500_000, POWER: lambda mw: min(mw, 500_000), CLOCK: lambda mhz: round(mhz * 0.8)}
    assert Recording(CHECKPOINT, seconds=67).set_nvml(0, None, changes).replay(tmp_path).stalls == []


def test_a_clock_that_falls_for_no_reported_reason_is_unknown(tmp_path):
    [stall] = Recording(NCCL, seconds=50).set_nvml(30, None, {REASONS: 0x02, CLOCK: 900}).replay(tmp_path).stalls
    assert stall.cause == "unknown"
    assert any(line.startswith("SM clock: 900 MHz") for line in stall.evidence)
