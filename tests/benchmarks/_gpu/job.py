"""A job that runs the kind of step that it is told to, and logs each. `serve` is its side, `Job` the benchmark's."""

import json
import select
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

from tests.support.commands import running

WARM_UP_STEPS = 3


class JobError(Exception):
    pass


def serve(description, steps):
    """`steps` has a function for each kind. Each line of input names a kind, and the end of input ends the job."""
    for step in [*steps.values()] * WARM_UP_STEPS:
        step()
    print(json.dumps(description), flush=True)
    with open(0, "rb", buffering=0, closefd=False) as orders:
        kind = orders.readline()
        while kind:
            began = time.perf_counter()
            steps[kind.decode().strip()]()
            print(json.dumps([time.time(), time.perf_counter() - began]), flush=True)
            if select.select([orders], [], [], 0)[0]:
                kind = orders.readline()


def refuse(reason):
    print(json.dumps({"refused": reason}))
    sys.exit(1)


class Job:
    def __init__(self, process):
        self._process = process
        self.description = json.loads(process.stdout.readline() or '{"refused": "the job failed, as shown above"}')
        if reason := self.description.get("refused"):
            raise JobError(reason)
        self.steps = []
        """The Unix time at which each ended, and its seconds."""
        threading.Thread(target=self._read_steps, daemon=True).start()

    def _read_steps(self):
        with suppress(ValueError):  # The pipe is closed when the job is stopped.
            for line in self._process.stdout:
                self.steps.append(json.loads(line))

    def run(self, kind):
        self.check()
        print(kind, file=self._process.stdin, flush=True)

    def check(self):
        if self._process.poll() is not None:
            raise JobError("the job failed, as shown above")

    def mean_step_s(self, start, end):
        self.check()
        if not (seconds := [took for ended, took in self.steps.copy() if start <= ended - took and ended <= end]):
            raise JobError(f"the job finished no step in {end - start:.0f} s: is the GPU in use?")
        return sum(seconds) / len(seconds)


@contextmanager
def started(command):
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Job(process)
