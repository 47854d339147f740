"""The GPU benchmark, cut short, with stand-ins for NVML, nvidia-smi and the job. No figure of it is judged here."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.benchmarks import gpu
from tests.benchmarks._gpu.measurement import Durations, measure
from tests.live.rig.gpu import environment

SHORT = Durations(rounds=1, settling_s=0, with_agent_s=1, without_agent_s=0.5, phases=("train", "generate"), phase_s=3)


@pytest.fixture
def _stand_ins(nvml_library, tmp_path, monkeypatch):
    (smi := tmp_path / "nvidia-smi").write_text(f'#!/bin/sh\nexec {sys.executable} -m tests.live.rig.nvidia_smi "$@"\n')
    smi.chmod(0o755)
    more = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(Path(__file__).parents[2])}
    for name, value in (environment(nvml_library, tmp_path) | more).items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("_stand_ins")
def test_it_finds_the_one_value_that_differs_and_saves_the_recording(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STAND_IN_SMI_WARMER_BY", "9")
    assert not measure([sys.executable, "-m", "tests.live.job.benchmarked"], tmp_path / "saved", SHORT)
    printed = capsys.readouterr().out
    assert {line.split()[1] for line in printed.splitlines() if "DIFFERS" in line} == {"temperature_c"}, printed
    assert "6 of 8 values agree" in printed
    log = json.loads((tmp_path / "saved/node.run.json").read_text())
    assert [phase["work"] for phase in log["phases"]] == ["train", "generate"]
    assert min(step[2] for step in log["steps"]) < 0.1 <= log["steps"][-1][2]


@pytest.mark.usefixtures("_stand_ins")
@pytest.mark.parametrize("hidden", ["PATH", "CUDA_VISIBLE_DEVICES"])
def test_without_a_gpu_it_says_so_and_saves_nothing(hidden, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(hidden, "")
    monkeypatch.chdir(tmp_path)
    assert not gpu.run()
    assert capsys.readouterr().out.startswith("Nothing was measured")
    assert not list(tmp_path.glob("gpu-benchmark*"))
