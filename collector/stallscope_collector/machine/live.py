"""The `Machine` that reads the real node."""

import os
import time
from collections.abc import Awaitable, Callable, Sequence

from stallscope_collector.machine import Answer, Answers
from stallscope_collector.machine.nvml import Nvml
from stallscope_collector.machine.open_file_cache import OpenFileCache


class LiveMachine:
    def __init__(self) -> None:
        self._nvml = Nvml()
        self._small_files = OpenFileCache()

    def want_nvml(self, wanted: bool) -> None:
        """Close NVML, or open it again, when the driver is next asked for. This call never blocks."""
        self._nvml.wanted = wanted

    def monotonic_ms(self) -> int:
        return time.monotonic_ns() // 10**6

    def read(self, path: str) -> str:
        content = self._small_files.read(path)
        return (_read_whole(path) if content is None else content).decode(errors="replace")

    def folders(self, path: str) -> list[str]:
        with os.scandir(os.fsencode(path)) as entries:
            return sorted(entry.name.decode(errors="replace") for entry in entries if entry.is_dir())

    def entries(self, path: str) -> list[str]:
        return sorted(name.decode(errors="replace") for name in os.listdir(os.fsencode(path)))  # noqa: PTH208

    def consult(self, kind: str, key: str, shape: type[Answer], live: Callable[[], Answer]) -> Answer:
        return live()

    async def consult_async(
        self, kind: str, key: str, shape: type[Answer], live: Callable[[], Awaitable[Answer]]
    ) -> Answer:
        return await live()

    def nvidia_driver(self) -> tuple[str, int]:
        return self._nvml.driver()

    def nvml(self, index: int, names: Sequence[str]) -> Answers:
        return self._nvml.ask(index, names)


def _read_whole(path: str) -> bytes:
    """`open` would ask the kernel three more things about each file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 2**16), b""))
    finally:
        os.close(descriptor)
