"""A real Slurm runs the shipped health check against a real correlator: drain, repair, resume and relapse."""

import asyncio
import json
import time

import pytest

from stallscope_collector import wire
from stallscope_collector.tables.events import Event
from stallscope_collector.tables.gpu import Gpu
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.slurm import SlurmSettings
from tests.support import slurm as rig
from tests.support.alerts import EXAMPLES, fetch, post, until
from tests.support.commands import AGENT, free_port, run

PATIENCE_S = 90
WRAPPER = """#!/bin/sh
case $SLURMD_NODENAME in gpu1) ;; *) exit ;; esac
export SLURM_CONF=$(cat {folder}/conf) PATH={path}:/usr/bin:/bin STALLSCOPE_CONFIG=
flock -n {folder}/lock {script} --correlator http://{address} && echo >> {folder}/checks
"""


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def slurm(tmp_path, monkeypatch, address):
    script, program = EXAMPLES / "health/slurm-health-check", tmp_path / "check"
    program.write_text(WRAPPER.format(path=AGENT.parent, folder=tmp_path, script=script, address=address))
    program.chmod(0o755)
    (tmp_path / "checks").touch()
    monkeypatch.setattr(rig, "SLURM_CONF", f"{rig.SLURM_CONF}HealthCheckProgram={program}\nHealthCheckInterval=1\n")
    with rig.real_slurm() as started:
        (tmp_path / "conf").write_text(str(started.conf))
        yield started


async def report(address, has_fault):
    now = int(time.time())
    fault = Event(source="kernel", kind="xid", code=48, severity="critical", layer="hardware", gpu="GPU-gpu1")
    rows = {"gpu1": [Gpu(gpu="GPU-gpu1"), *[fault] * has_fault], "gpu2": [Gpu(gpu="GPU-gpu2")]}
    packed = {node: wire.pack(wire.Stamped(now, row) for row in own) for node, own in rows.items()}
    await post(address, [wire.encode(wire.Batch(node, "boot", time.time_ns(), each)) for node, each in packed.items()])


@pytest.mark.slow
async def test_a_faulty_node_is_drained_stays_resumed_after_its_repair_and_is_drained_again(slurm, address, tmp_path):
    async def state():
        return (await asyncio.to_thread(slurm, "sinfo", "-h", "-n", "gpu1", "-o", "%T %E")).strip()

    async def is_drained():
        await report(address, has_fault=False)
        return (await state()).startswith("drained")

    async def says(words):
        return words in json.loads(await fetch(f"http://{address}/v1/incidents/{name}"))["message"]

    checks = (tmp_path / "checks").read_text

    async def checked_twice():
        before = len(checks())
        await until(lambda: len(checks()) >= before + 2, PATIENCE_S)

    follow = SlurmSettings(cluster="rig", slurm_conf=slurm.conf, period_s=1, accounting=False)
    async with serving(CorrelatorSettings(data=tmp_path / "data", listen=address, slurm=(follow,)), cycle_s=1):
        await report(address, has_fault=True)
        await until(is_drained, PATIENCE_S)
        _, prefix, name, *_ = (await state()).replace(":", "").split()
        await until(lambda: says("Node: gpu1 is drained since"), PATIENCE_S)
        assert (prefix, await says("State=DRAIN")) == ("stallscope", False)
        asked = await asyncio.to_thread(run, AGENT, "health", "--node", "gpu1", "--correlator", f"http://{address}")
        assert (asked.returncode, name in asked.stdout) == (1, True)

        await checked_twice()
        resume = json.loads(await fetch(f"http://{address}/v1/incidents/{name}"))["advice"]["resume"]
        await asyncio.to_thread(slurm, *resume.split())
        # Slurm checks a resumed node only once it has heard from it, which would take 100 s without a restart.
        await asyncio.to_thread(slurm.stop, "gpu1")
        slurm.start("gpu1", "slurmd", "-D", "-N", "gpu1")
        await until(lambda: says("0 of 30 healthy minutes under load"), PATIENCE_S)
        await checked_twice()
        assert (await state()).startswith("idle")

        await report(address, has_fault=True)
        await until(is_drained, PATIENCE_S)


def test_a_check_that_cannot_be_made_is_unknown_and_never_a_fault(address, tmp_path):
    (broken := tmp_path / "stallscope.toml").write_text("[agent")
    [rule] = json.loads((EXAMPLES / "health/node-problem-detector.json").read_text())["rules"]
    for flags in (["--correlator", f"http://{address}"], ["--config", broken]):
        assert run(AGENT, *rule["args"], *flags).returncode == 2
