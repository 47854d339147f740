"""Lays the constructed server out in memory. Its job's processes and cgroups are real, and so are their files."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks._agent import proc_files, sys_files
from tests.benchmarks._agent.proc_files import GPUS
from tests.live.rig import cgroups, gpu
from tests.support.commands import output, running

PROCESSES, JOB = 100, 7
NVML_SOURCE = Path(gpu.__file__).with_name("nvml.c")


class Node:
    def __init__(self, folder, job):
        self.folder, self._job, self._second = folder, job, 0
        library = folder / "libnvidia-ml.so.1"
        output("gcc", "-shared", "-fPIC", "-o", library, NVML_SOURCE)
        self.environment = gpu.environment(library, folder)
        for index, rank in enumerate(job[:GPUS]):
            device = gpu.Gpu.at(folder, index)
            device.pid = rank.pid
            device.compute.start()
        for name in ("system", "raid", "scratch", *proc_files.EXPORTS):
            (folder / name).mkdir()
        _write(folder / "proc", proc_files.fixed(folder) | {"self": Path("1"), "1/fd": Path("real/self/fd")})
        _write(folder / "sys", sys_files.fixed())
        for real in ("sys/fs/cgroup", *(f"proc/{process.pid}" for process in job)):
            output("mount", "--mkdir", "--rbind", f"/{real}", folder / real)
        output("mount", "--mkdir", "--bind", "/proc", folder / "proc/real")
        self.advance()

    def inside(self):
        """The start of a command line whose /proc and /sys are this node's."""
        mount = 'mount --rbind "$0/sys" /sys && mount --rbind "$0/proc" /proc && exec "$@"'
        return "unshare", "--mount", "sh", "-c", mount, self.folder

    def advance(self):
        """One second's work: the counters move, and each of the job's processes wakes, reads and writes."""
        self._second += 1
        _write(self.folder / "proc", proc_files.moving(self._second, self.folder))
        _write(self.folder / "sys", sys_files.moving(self._second))
        _write(self.folder / "progress", {f"{JOB}.prom": f"stallscope_steps_total {self._second}"})
        for process in self._job:
            process.stdin.write(bytes(4096))


@contextmanager
def node(folder):
    """Call it in a mount namespace of its own."""
    with ExitStack() as stack:
        output("mount", "-t", "tmpfs", "node", folder)
        stack.callback(output, "umount", "--lazy", folder)
        step = cgroups.slurm_task(stack.enter_context(cgroups.cgroup_tree()), JOB).parents[1]
        for other in ("step_0/slurm", "step_batch/slurm", "step_batch/user/task_0", "step_extern/user/task_0"):
            (step.parent / other).mkdir(parents=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
        job = [
            stack.enter_context(running(*cgroups.inside(step / f"user/task_{n % GPUS}"), "cat", **pipes))
            for n in range(PROCESSES)
        ]
        yield Node(folder, job)


def _write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(os.path.relpath(folder / content, path.parent))
        else:  # In place, and never empty for a moment, as the kernel's files are.
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
                file.write(str(content).removesuffix("\n") + "\n")
                file.truncate()
