"""Runs all the scenarios at once: healthy, then with their faults, then healthy again.

`python -m tests.live.waits.run FOLDER`, as root, saves their recordings and what truly happened.
"""

import gzip
import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.live.rig import gpu
from tests.live.rig.cgroups import cgroup_tree
from tests.live.waits import scenarios
from tests.live.waits.scenario import CHECKOUT, Scenario
from tests.support.commands import eventually, running

FAULT_S, RECOVERY_S = 34, 7
"""One rank may keep the others waiting for 25 s before that is a hang."""
SAVED_HEALTHY_S = 35


class Fault(NamedTuple):
    start: float
    end: float
    uncertain_s: float
    """How long it took to switch on or off. On a busy machine, that is many seconds."""


class Run(NamedTuple):
    scenarios: dict[str, Scenario]
    began: float
    faults: dict[str, Fault]
    ended: float

    def truth(self, name):
        """As the other recordings have it, for the scenario's first job. `jobs` has the same for each."""
        scenario, fault = self.scenarios[name], self.faults[name]
        times = self.began, fault.start, fault.end, self.ended

        def of_job(job):
            cause, steps = scenario.causes[job], map(float, scenario.step_logs[job].read_text().split())
            faults = [cause] * 3 if cause == "preprocess" else ["healthy", cause, "healthy"]
            phases = [{"fault": fault, "start": times[n], "end": times[n + 1]} for n, fault in enumerate(faults)]
            return {"phases": phases, "steps": [[round(end, 3)] for end in steps if self.began <= end <= self.ended]}

        jobs = {job: of_job(job) for job in scenario.causes}
        return {"began": self.began, "uncertain_s": fault.uncertain_s, **next(iter(jobs.values())), "jobs": jobs}


def conduct(folder, nvml_library, healthy_s):
    folder.chmod(0o755)
    with ExitStack() as stack:
        cgroups, made = stack.enter_context(cgroup_tree()), {}
        for set_up in scenarios.ALL:
            name = set_up.__name__.replace("_", "-")
            set_up(made.setdefault(name, Scenario(name, folder, cgroups, nvml_library, stack)))
        eventually(lambda: all(log.stat().st_size for each in made.values() for log in each.step_logs.values()), 120)
        recorders = [recorder for each in made.values() for recorder in each.recorders]
        agents = [stack.enter_context(running(*each.command, env=each.environment, cwd="/")) for each in recorders]
        eventually(lambda: all(each.recording.exists() and each.recording.stat().st_size for each in recorders), 120)
        began = _sleep(healthy_s)
        with ThreadPoolExecutor(len(made)) as threads:
            faults = dict(zip(made, threads.map(_inject, made.values()), strict=True))
        time.sleep(RECOVERY_S)
        ended = time.time()
        for agent in agents:
            agent.terminate()
        assert {agent.wait(timeout=60) for agent in agents} == {0}
    return Run(made, began, faults, ended)


def _inject(scenario):
    asked = time.time()
    with ExitStack() as faults:
        for fault in scenario.faults:
            faults.enter_context(fault)
        start = _sleep(FAULT_S)
    end = time.time()
    return Fault(start, end, max(start - asked, end - start - FAULT_S))


def save(run, target):
    for name, scenario in run.scenarios.items():
        (target / f"{name}.run.json").write_text(json.dumps(run.truth(name)))
        for recorder in scenario.recorders:
            text = _without_local_paths(gzip.decompress(recorder.recording.read_bytes()).decode(), scenario)
            # The stand-in gives the same UUIDs on every node.
            text = text.replace("GPU-stand-in-", f"GPU-{recorder.node}-")
            (target / recorder.recording.name).write_bytes(gzip.compress(text.encode(), mtime=0))


def _without_local_paths(text, scenario):
    text = re.sub(rf"/{scenario.cgroups.parent.name}/{scenario.name}(/gpu\d+)?", "", text)
    text = re.sub(r'"/[^"]*/lib/python3', '"/opt/venv/lib/python3', text)
    return text.replace(str(CHECKOUT), "/home/user").replace(str(scenario.folder), "/opt/bin")


def _sleep(seconds):
    """Return when it began."""
    start = time.time()
    time.sleep(seconds)
    return start


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        save(conduct(Path(scratch), gpu.build_library(Path(scratch)), SAVED_HEALTHY_S), Path(sys.argv[1]))
