"""Measures the running agent's CPU, and a training step's time with and without it."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from stallscope_collector.address import Address
from stallscope_collector.service import listening
from tests.benchmarks._agent.race import cpu_ms, peak_mb
from tests.benchmarks._agent.receiver import Receiver
from tests.benchmarks._gpu.job import JobError
from tests.support.commands import AGENT, running

STARTING_S = 60


class Round(NamedTuple):
    step_s_alone: float
    step_s_with_agent: float
    cpu_ms_per_s: float
    peak_mb: float


async def rounds(job, scratch, durations):
    """The agent is started and stopped in turn, so that a GPU that warms up does not look like its effect."""
    job.run("train")
    await asyncio.sleep(durations.settling_s)
    before, found = await _mean_step_s(job, durations.without_agent_s), []
    for number in range(durations.rounds):
        async with _agent(scratch, scratch / f"spool{number}") as pid:
            cpu_before = cpu_ms(pid)
            step_s = await _mean_step_s(job, durations.with_agent_s)
            cost = (cpu_ms(pid) - cpu_before) / durations.with_agent_s, peak_mb(pid)
        after = await _mean_step_s(job, durations.without_agent_s)
        found.append(Round((before + after) / 2, step_s, *cost))
        before = after
    return found


@asynccontextmanager
async def _agent(scratch, spool):
    """Gives its process id once it has delivered a GPU's readings."""
    receiver, app = Receiver(), web.Application()
    app.router.add_route("*", "/{path:.*}", receiver.handle)
    async with listening(app, Address("127.0.0.1", 0)) as correlator:
        flags = f"--config={scratch}/empty.toml", f"--spool={spool}", f"--correlator=http://{correlator}"
        with running(AGENT, "run", "--listen=127.0.0.1:0", *flags, stderr=subprocess.DEVNULL) as agent:
            give_up = time.monotonic() + STARTING_S
            while not _reads_a_gpu(receiver):
                if time.monotonic() > give_up:
                    raise JobError("the agent read no GPU: `stallscope-agent check` says why")
                await asyncio.sleep(0.2)
            yield agent.pid
            if agent.poll() is not None:
                raise JobError(f"the agent stopped with status {agent.returncode}")


def _reads_a_gpu(receiver):
    return any(source.startswith("nvidia/") and status != "failing" for source, status in receiver.statuses().items())


async def _mean_step_s(job, seconds):
    start = time.time()
    await asyncio.sleep(seconds)
    return job.mean_step_s(start, time.time())
