"""A real Dask scheduler and real worker processes on loopback, with or without mutual TLS."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import trustme
from msgspec.structs import asdict

from stallscope_correlator.common.settings.dask import DaskSettings
from tests.support.commands import eventually, free_port

# `--no-dashboard` alone still opens an HTTP port on every address.
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
PROJECT = Path(__file__).parents[2]


class Dask:
    def __init__(self, folder, tls, environment):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.settings = DaskSettings(
            scheduler=f"{'tls' if tls else 'tcp'}://127.0.0.1:{free_port()}", **(certificates(folder) if tls else {})
        )
        self.processes = {}
        self._environment = os.environ | {"PYTHONPATH": str(PROJECT), **environment}
        files = self.settings.ca_file, self.settings.cert_file, self.settings.key_file
        self._tls = [
            f"--tls-{flag}={path}" for flag, path in zip(("ca-file", "cert", "key"), files, strict=True) if path
        ]

    @property
    def toml(self):
        given = (f"{key} = {json.dumps(str(value))}\n" for key, value in asdict(self.settings).items() if value)
        return "[correlator.dask]\n" + "".join(given)

    def start_scheduler(self):
        protocol, _, port = self.settings.scheduler.split(":")
        self._start("scheduler", "dask_scheduler", "--protocol", protocol, "--port", port)

    def start_worker(self, name):
        """With no nanny, so that one which is killed stays dead."""
        options = "--name", name, "--nthreads=1", "--no-nanny", "--memory-limit=0", f"--local-directory={self.folder}"
        self._start(name, "dask_worker", self.settings.scheduler, *options)

    def wait_for(self, *workers):
        eventually(lambda: all("Registered to" in (self.folder / f"{name}.log").read_text() for name in workers))

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def killing_with_a_task(self, name, workers, after_tasks=0):
        """The same workers. One is frozen as a step begins, and killed when it has been given a task of that step."""
        submitted, slots = count(-after_tasks), workers.slots()

        def submit(task):
            if (number := next(submitted)) == 0:
                self.processes[name].send_signal(signal.SIGSTOP)
            future = workers.submit(task)
            if number == slots - 1:
                time.sleep(0.3)  # Until the scheduler has handed the tasks out.
                self.kill(name)
            return future

        return SimpleNamespace(submit=submit, slots=workers.slots)

    @contextmanager
    def frozen(self, *names):
        processes = [self.processes[name] for name in names]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for process in processes:
                process.send_signal(signal.SIGCONT)

    def _start(self, name, program, *options):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *options, *LOOPBACK, *self._tls]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)


def certificates(folder):
    """A new authority, and one certificate of it for every role."""
    authority, files = trustme.CA(), {f"{name}_file": folder / f"{name}.pem" for name in ("ca", "cert", "key")}
    issued = authority.issue_cert("127.0.0.1")
    for pem, path in zip(
        (authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem), files.values(), strict=True
    ):
        pem.write_to_path(path)
    return files


@contextmanager
def real_dask(folder, workers=2, tls=False, environment=None):
    """The workers are called worker1, worker2 and so on."""
    dask, names = Dask(folder, tls, environment or {}), [f"worker{number + 1}" for number in range(workers)]
    try:
        dask.start_scheduler()
        for name in names:
            dask.start_worker(name)
        dask.wait_for(*names)
        yield dask
    finally:
        for name in list(dask.processes):
            dask.kill(name)
