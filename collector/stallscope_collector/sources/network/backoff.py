"""Reads device files, and waits longer after each failure, because each can add a line to the kernel's log."""

from typing import NamedTuple

from stallscope_collector.machine import Machine

FIRST_WAIT_S, LONGEST_WAIT_S = 5, 600


class _Failure(NamedTuple):
    reason: str
    tick: int
    wait_s: int


class BackoffReader:
    def __init__(self) -> None:
        self._failures: dict[str, _Failure] = {}

    @property
    def reasons(self) -> set[str]:
        return {failure.reason for failure in self._failures.values()}

    def read(self, machine: Machine, path: str, tick: int) -> str | None:
        """The file's text, or None if it is missing, unreadable, or not yet due again after a failure."""
        earlier = self._failures.get(path)
        if earlier and 0 <= tick - earlier.tick < earlier.wait_s:
            return None
        self._failures.pop(path, None)
        try:
            text = machine.read(path).strip()
        except FileNotFoundError:
            return None
        except OSError as error:
            reason = error.strerror or str(error)
        else:
            if not text.startswith("N/A"):  # "N/A (no PMA)": the device has the standard files but not the counters.
                return text
            reason = "the device does not keep them"
        wait_s = min(earlier.wait_s * 4, LONGEST_WAIT_S) if earlier else FIRST_WAIT_S
        self._failures[path] = _Failure(reason, tick, wait_s)
        return None
