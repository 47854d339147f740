"""The agent's side of NVML, through the real nvidia-ml-py, against stand-ins for drivers that differ."""

import json
import sys

import pytest

from tests.live.rig.gpu import Gpu, build_library, environment
from tests.support.commands import need, output

BRAKE = "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN"
PROCESSES = "nvmlDeviceGetComputeRunningProcesses()"
ASK = """
import json, sys
from stallscope_collector.machine.nvml import Nvml
nvml = Nvml()
nvml.driver()
print(json.dumps([nvml.ask(0, [name])[name] for name in sys.argv[1:]]))
"""


def ask(folder, driver, *names, defines=()):
    need("gcc")
    gpu = Gpu.at(folder, 0)
    gpu.pid, gpu.idle_pid = 100, 200
    library = build_library(folder, f'-DDRIVER="{driver}"', *defines)
    return json.loads(output(sys.executable, "-c", ASK, *names, env=environment(library, folder)))


@pytest.mark.parametrize(
    ("driver", "field_id"), [("570.133.20", {"error": 3}), ("575.57.08", 253), ("580.65.06", 253), ("580.82.07", 271)]
)
def test_the_field_for_brake_time_is_chosen_by_driver_version(tmp_path, driver, field_id):
    assert ask(tmp_path, driver, BRAKE) == [field_id]


def test_the_wider_process_records_of_early_535(tmp_path):
    [processes] = ask(tmp_path, "535.54.03", PROCESSES, defines=["-DEARLY_535"])
    assert [each["pid"] for each in processes] == [100, 200]


def test_activity_is_not_computed_from_samples_too_close_together(tmp_path):
    assert ask(tmp_path, "580.82.07", *["NVML_GPM_METRIC_SM_UTIL"] * 2) == [{"error": 21}] * 2
