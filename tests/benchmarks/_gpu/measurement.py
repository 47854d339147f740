"""Runs the GPU benchmark's parts in turn, and prints its figures."""

import asyncio
import json
import signal
import time
from pathlib import Path
from statistics import mean
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.benchmarks._gpu import comparison, overhead
from tests.benchmarks._gpu.job import JobError, started
from tests.support.commands import AGENT, STALLSCOPE, eventually, output, running

MOST_SLOWDOWN, MOST_CPU_MS_PER_S = 0.01, 50


class Durations(NamedTuple):
    rounds: int = 3
    settling_s: float = 4
    with_agent_s: float = 20
    without_agent_s: float = 8
    phases: tuple[str, ...] = ("train", "generate") * 2
    phase_s: float = 20


def measure(job_command, folder, durations):
    """Leave the recording and its step log in `folder`, and return whether the targets are met."""
    try:
        with TemporaryDirectory() as name, started(job_command) as job:
            scratch = Path(name)
            (scratch / "empty.toml").touch()  # In place of the site's configuration.
            comparison.ask_nvidia_smi(job.description["gpu"])
            print(", ".join(f"{key} {value}" for key, value in job.description.items()), flush=True)
            rounds = asyncio.run(overhead.rounds(job, scratch, durations))
            folder.mkdir()
            smi_rows = _record(job, folder, scratch, durations)
            agreed = _compare(job.description["gpu"], folder, scratch, smi_rows)
    except JobError as error:
        print(f"Nothing was measured: {error}.")
        return False
    slowdowns = [each.step_s_with_agent / each.step_s_alone - 1 for each in rounds]
    cpu = mean(each.cpu_ms_per_s for each in rounds)
    print(f"saved {folder}/node.jsonl.gz and its step log, node.run.json; they name this host and its processes")
    print(f"a training step takes {1000 * mean(each.step_s_alone for each in rounds):.1f} ms without the agent")
    print(f"its change with the agent, in each round: {', '.join(f'{each:+.2%}' for each in slowdowns)}")
    print(
        f"{sum(agreed)} of {len(agreed)} values agree with nvidia-smi; the agent takes {cpu:.1f} ms of CPU a second "
        f"and {max(each.peak_mb for each in rounds):.0f} MB, and changes the step time by {mean(slowdowns):+.2%}"
    )
    return bool(agreed) and all(agreed) and mean(slowdowns) <= MOST_SLOWDOWN and cpu <= MOST_CPU_MS_PER_S


def _record(job, folder, scratch, durations):
    """Return what nvidia-smi said in the settled seconds of each kind of phase."""
    phases, smi_rows = [], {kind: {} for kind in durations.phases}
    recording = folder / "node.jsonl.gz"
    with running(AGENT, "record", recording, f"--config={scratch}/empty.toml", stderr=DEVNULL) as recorder:
        began = time.time()
        eventually(lambda: recording.exists() and recording.stat().st_size, overhead.STARTING_S)
        for kind in durations.phases:
            job.run(kind)
            start = time.time()
            while (now := time.time()) < start + durations.phase_s:
                if now > start + durations.phase_s / 5:
                    smi_rows[kind][int(now)] = comparison.ask_nvidia_smi(job.description["gpu"])
                time.sleep(1 - time.time() % 1)
            phases.append({"fault": "healthy", "work": kind, "start": start, "end": time.time()})
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
    job.check()
    steps = [[ended, 0, took, 0] for ended, took in job.steps.copy() if began < ended <= phases[-1]["end"]]
    log = {"config": job.description, "began": began, "phases": phases, "steps": steps}
    (folder / "node.run.json").write_text(json.dumps(log))
    return smi_rows


def _compare(uuid, folder, scratch, smi_rows):
    place = f"--data={scratch}/data", f"--config={scratch}/empty.toml"
    replayed = json.loads(output(STALLSCOPE, "replay", folder / "node.jsonl.gz", "--json", *place))
    print(f"stalls reported on this node while the healthy job ran: {len(replayed['stalls'])}")
    query = f"SELECT epoch(time)::BIGINT AS second, {', '.join(comparison.COLUMNS)} FROM gpu WHERE gpu = '{uuid}'"
    rows = json.loads(output(STALLSCOPE, "sql", query, "--format=json", *place))
    print(f"{'phase':10}{'mean of':26}{'agent':>10}{'nvidia-smi':>12}")
    return [
        agrees
        for kind, by_second in smi_rows.items()
        for agrees in comparison.compare(kind, [row for row in rows if row["second"] in by_second], by_second.values())
    ]
