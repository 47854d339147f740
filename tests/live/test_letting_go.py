"""An operator has the agent let go of NVML, to reset a GPU or upgrade the driver."""

import signal
from pathlib import Path

import pytest

from stallscope_collector.machine import recording
from tests.live.rig import services
from tests.live.rig.gpu import Condition, Gpu, environment
from tests.support.commands import AGENT, STALLSCOPE, eventually, free_port, output, running, sql

HEALTH = "FROM source_health WHERE source = 'nvidia'"


def holds(process, folder):
    """Whether it has a GPU open, and whether it has the library loaded."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    return f"{folder}/gpu0" in maps, "libnvidia-ml" in maps


@pytest.mark.slow
def test_up_lets_go_on_one_signal_and_takes_the_driver_as_it_then_is_on_the_other(nvml_library, tmp_path):
    Gpu.at(tmp_path, 0)
    data, config = tmp_path / "data", tmp_path / "stallscope.toml"
    config.write_text(f'[agent]\nlisten = "127.0.0.1:{free_port()}"\n')
    command = STALLSCOPE, "up", "--data", data, "--listen", "127.0.0.1:0", "--config", config
    with running(*command, env=environment(nvml_library, tmp_path)) as up:
        eventually(lambda: holds(up, tmp_path) == (True, True))
        eventually(lambda: sql("SELECT 1 FROM gpu WHERE sm_active_permille = 0", data))
        up.send_signal(signal.SIGUSR1)
        eventually(lambda: holds(up, tmp_path) == (False, False))
        Gpu.at(tmp_path, 1)
        up.send_signal(signal.SIGUSR2)
        eventually(lambda: sql("SELECT 1 FROM gpu WHERE gpu_index = 1 AND sm_active_permille = 0", data))
        assert services.stop(up) == 0

    [limited] = sql(f"SELECT DISTINCT detail {HEALTH} AND status <> 'ok'", data)
    assert "let go on SIGUSR1 (send SIGUSR2" in limited["detail"]
    assert sql("SELECT * FROM gpu WHERE lost = 1 OR power_w IS NULL", data) == []


@pytest.mark.slow
def test_it_does_not_shut_nvml_down_under_a_blocked_call(nvml_library, tmp_path):
    Gpu.at(tmp_path, 0)
    blocked, log = Gpu.at(tmp_path, 1), tmp_path / "agent.log"
    blocked.condition = Condition.BLOCKED
    with services.correlator(tmp_path) as url, log.open("w") as errors:
        command = AGENT, "run", "--correlator", url, "--spool", tmp_path / "spool", "--listen", "127.0.0.1:0"
        with running(*command, env=environment(nvml_library, tmp_path), stderr=errors) as agent:
            eventually(lambda: "source nvidia/1 is failing" in log.read_text())
            agent.send_signal(signal.SIGUSR1)
            eventually(lambda: "source nvidia is failing: cannot let go of NVML" in log.read_text())
            assert holds(agent, tmp_path) == (True, True)
            assert services.stop(agent) == 0


def test_without_gpm_it_is_never_asked_and_the_rest_is(nvml_library, tmp_path):
    Gpu.at(tmp_path, 0)
    file, config = tmp_path / "node.jsonl.gz", tmp_path / "stallscope.toml"
    config.write_text("[agent.sources.nvidia]\ngpm = false\n")
    output(AGENT, "record", file, "--seconds", 3, "--config", config, env=environment(nvml_library, tmp_path))
    asked = {name: answer for tick in recording.read(file)[1] for gpu in tick.gpus for name, answer in gpu.items()}
    assert [name for name in asked if "GPM" in name] == []
    assert asked["nvmlDeviceGetPowerUsage()"] == 120_000
    assert asked["nvmlDeviceGetGpuFabricInfo()"]["state"] == 3
