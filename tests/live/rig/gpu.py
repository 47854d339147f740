"""The job's side of a stand-in GPU: the small shared file that nvml.c reads."""

import ctypes
import mmap
import os
import subprocess
import time
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path


class Condition(IntEnum):
    HEALTHY = 0
    LOST = 1
    BLOCKED = 2


class Stopwatch(ctypes.Structure):
    """Its total, less the monotonic clock while it runs. Being one word, it is never read half written."""

    _fields_ = (("ns", ctypes.c_int64),)

    def start(self):
        self.ns -= time.monotonic_ns()

    def stop(self):
        self.ns += time.monotonic_ns()


class Gpu(ctypes.Structure):
    _fields_ = (
        ("condition", ctypes.c_int64),
        ("pid", ctypes.c_int64),
        ("compute", Stopwatch),
        ("collective", Stopwatch),
        ("idle_pid", ctypes.c_int64),
        ("mig", ctypes.c_int64),
        ("idle_mib", ctypes.c_int64),
        ("mps_server_pid", ctypes.c_int64),
    )

    @classmethod
    def at(cls, folder, index):
        with (folder / f"gpu{index}").open("a+b") as file:
            file.truncate(ctypes.sizeof(cls))
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def run_kernel(self, seconds):
        """A kernel takes its own time. If the host wakes late, the GPU was idle for the rest."""
        total_after = self.compute.ns + round(seconds * 1e9)
        self.compute.start()
        time.sleep(seconds)
        self.compute.ns = total_after

    @contextmanager
    def in_collective(self):
        self.collective.start()
        yield
        self.collective.stop()


def build_library(folder, *defines):
    library, source = folder / "libnvidia-ml.so.1", Path(__file__).with_name("nvml.c")
    subprocess.run(["gcc", "-Wall", "-shared", "-fPIC", *defines, "-o", library, source], check=True)
    return library


def environment(library, folder):
    """For a process that is to see the GPUs in `folder` through NVML."""
    search_path = [str(library.parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(search_path), "STAND_IN_GPUS": str(folder)}
