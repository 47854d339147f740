"""Tests whether a stream such as /dev/kmsg may be read."""

import os

from stallscope_collector.machine import Machine

KIND = "access"


def can_open(machine: Machine, path: str) -> bool:
    def live() -> bool:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return bool(os.read(descriptor, 8192))  # Some containers have /dev/null in its place.
        except (BlockingIOError, BrokenPipeError):  # Nothing is waiting, or it was overwritten.
            return True
        finally:
            os.close(descriptor)

    try:
        return machine.consult(KIND, path, bool, live)
    except OSError:
        return False
