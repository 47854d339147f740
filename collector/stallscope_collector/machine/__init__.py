"""The interface through which sources read the machine. It has live, recording and replaying implementations."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

Answer = TypeVar("Answer")
Answers = dict[str, Any]
"""NVML's answers as a recording holds them: plain values by name, and `{"error": code}` for a failure."""

# Our own error codes. After SIGUSR1 the agent has closed NVML, or cannot close it until a blocked call returns.
NVML_RELEASED = -1
NVML_STILL_HELD = -2


class NvmlError(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


class Machine(Protocol):
    def monotonic_ms(self) -> int: ...

    def read(self, path: str) -> str:
        """Return a file's text, or raise OSError."""

    def folders(self, path: str) -> list[str]:
        """Return the names of the folders in a folder, or raise OSError."""

    def entries(self, path: str) -> list[str]:
        """Return all the names in a folder, or raise OSError. Unlike `folders`, this is recorded in full."""

    def consult(self, kind: str, key: str, shape: type[Answer], live: Callable[[], Answer]) -> Answer:
        """Any other kind of input, each of which has a module beside this one. Only a live machine calls `live`.

        The key, the answer and the message of an OSError are recorded, so none of them may hold a secret.
        """

    async def consult_async(
        self, kind: str, key: str, shape: type[Answer], live: Callable[[], Awaitable[Answer]]
    ) -> Answer:
        """The same for pollers."""

    def nvidia_driver(self) -> tuple[str, int]:
        """Return the driver's version and the number of GPUs, or raise NvmlError."""

    def nvml(self, index: int, names: Sequence[str]) -> Answers:
        """Ask one GPU for calls, such as `nvmlDeviceGetClockInfo(1)`, `NVML_GPM_METRIC_*` and `NVML_FI_DEV_*`."""


def read_optional(machine: Machine, path: str) -> str:
    """Return a file's text, or no text if it cannot be read, from which parsers take no values."""
    try:
        return machine.read(path)
    except OSError:
        return ""


def entries_optional(machine: Machine, path: str) -> list[str]:
    try:
        return machine.entries(path)
    except OSError:
        return []


def error_code(answer: object) -> int | None:
    return answer.get("error") if isinstance(answer, dict) else None
