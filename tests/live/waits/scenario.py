"""What the scenarios have in common: starting jobs and servers, and recording each node with the real agent."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tests.live.rig import gpu
from tests.live.rig.cgroups import inside
from tests.live.rig.cpus import FAVOURED
from tests.live.rig.users import AGENT_USER, as_in_unit, within_reach
from tests.support.commands import AGENT, running

CHECKOUT = Path(__file__).parents[3]
BELOW_JOBS = "nice", "-n", "-8"  # A dozen agents that start at once must not make the jobs wait.
# These would record the test machine's own mounts and devices.
LEFT_OUT = (
    *("beegfs", "block", "gpfs", "job_mounts", "lustre", "nfs", "nvme", "space", "weka"),
    *("kernel_log", "pci", "platform"),
)


class Recorder(NamedTuple):
    node: str
    recording: Path
    command: tuple
    environment: dict


class Scenario:
    """A function of `scenarios.py` fills it in."""

    def __init__(self, name, folder, cgroups, nvml_library, stack: ExitStack):
        self.name, self.folder, self.cgroups = name, folder / name, cgroups / name
        self.folder.mkdir()
        self.enter = stack.enter_context
        self._nvml_library = Path(shutil.copy(nvml_library, self.folder))
        self.recorders: list[Recorder] = []
        self.step_logs: dict[str, Path] = {}
        self.causes: dict[str, str] = {}
        """What truly holds up each job during the fault."""
        self.faults = []
        """Context managers."""

    def gpus(self, node):
        (folder := self.folder / node).mkdir(exist_ok=True)
        return folder

    def server(self, module, namespace):
        command = *namespace.enter, *FAVOURED, sys.executable, "-m", f"tests.live.job.{module}", namespace.address
        process = self.enter(running(*command, cwd=CHECKOUT, stdout=subprocess.PIPE))
        assert process.stdout.readline()
        return process

    def job(self, job, cause, cgroup, namespace, *arguments, python=sys.executable, env=None):
        """`arguments` are a module of `job/`, and its own. The first process of a job gives its step log."""
        log = self.folder / f"steps-{job}-{namespace.pid}.log"
        self.step_logs.setdefault(job, log)
        self.causes[job] = cause
        module, *options = arguments
        command = *inside(cgroup), *namespace.enter, *FAVOURED, python, "-m", f"tests.live.job.{module}", *options
        return self.enter(running(*command, cwd=CHECKOUT, stdout=self.enter(log.open("w")), env=env))

    def record(self, node, namespace, *, label="", options="", enters_namespaces=False):
        """The agent has the privileges of its systemd unit. `label` tells recordings of one scenario apart."""
        name = ".".join(filter(None, (self.name, label)))
        config, recording = self.folder / f"{name}.toml", self.folder / f"{name}.jsonl.gz"
        switched_off = "".join(f"[agent.sources.{source}]\nenabled = false\n" for source in LEFT_OUT)
        config.write_text(f'[agent]\nnode = "{node}"\n{switched_off}{options}')
        shutil.chown(self.folder, AGENT_USER)
        user = *within_reach(self.folder.parent), *as_in_unit(self.folder.parent, enters_namespaces=enters_namespaces)
        command = *namespace.enter, *BELOW_JOBS, *user, AGENT, "record", recording, "--config", config
        self.recorders.append(Recorder(node, recording, command, gpu.environment(self._nvml_library, self.gpus(node))))
