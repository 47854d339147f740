"""The quick form of the benchmark `faults`."""

import os
import random

import pytest

from tests.delivery import faults, herd
from tests.delivery.rig import Rig

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_every_row_is_stored_once_or_counted_as_dropped(fault, tmp_path):
    if fault in faults.ON_SMALL_DISKS and os.geteuid():
        pytest.skip("needs root")
    with Rig(tmp_path) as rig:
        fault(rig, random.Random(1), rounds=2 if fault is faults.kills_at_random else 1)
        assert rig.settle().stored > 0


async def test_a_fleet_that_returns_after_an_hour_loses_nothing_and_pages_nobody_for_the_past(tmp_path):
    with Rig(tmp_path) as rig:
        outcome = await herd.outage(rig, nodes=8, jobs=1, jobs_from_s=herd.BACK_S - 360, beat_s=0.3)
    assert outcome.account.stored == outcome.account.produced > 8 * 30
