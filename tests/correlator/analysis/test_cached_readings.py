"""GPUs that are seen only through a stock dcgm-exporter, which refreshes every 30 s and has no SM activity."""

import dataclasses
from statistics import fmean

import pytest

from tests.support.scenes import edit, judge, phase, times

PERIOD_S = 30
ABSENT = dict.fromkeys(("sm_active_permille", "sm_occupancy_permille", "clock_reasons", "power_limit_w"))


def through_an_exporter(scene):
    gpus = [next(row for row in rows if row.table == "gpu") for rows in scene]

    def cached(second):
        age_s = second % PERIOD_S
        period = gpus[max(0, second - age_s - PERIOD_S) : second - age_s + 1]
        means = {
            name: round(fmean(getattr(row, name) or 0 for row in period))
            for name in ("graphics_active_permille", "tensor_active_permille", "dram_active_permille")
        }
        return dataclasses.replace(period[-1], **ABSENT, **means, activity_age_ms=age_s * 1000)

    return [[*rows, cached(second)] for second, rows in enumerate(edit(scene, gpu=None, gpu_counters=None))]


@pytest.mark.parametrize(
    ("job", "fault", "cause"), [("resnet", "slow disk", "storage"), ("nccl", "congested", "network")]
)
def test_a_fault_that_is_over_when_its_cost_shows_keeps_its_cause(job, fault, cause):
    [stall] = judge(through_an_exporter(phase(job, 120) + phase(fault, 30) + phase(job, 90))).stalls
    assert (stall.cause, stall.lost_gpu_seconds) == (cause, pytest.approx(0.64 * 30, abs=3))


@pytest.mark.parametrize(("temperature_c", "cause"), [(55, "power"), (88, "thermal")])
def test_without_the_drivers_reasons_the_temperature_tells_heat_from_power(temperature_c, cause):
    slowed = phase("nccl", 90, gpu={"sm_clock_mhz": times(0.5), "power_w": times(0.5), "temperature_c": temperature_c})
    assert [stall.cause for stall in judge(through_an_exporter(phase("nccl", 120) + slowed)).stalls] == [cause]
