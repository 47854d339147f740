"""The `Machine` that answers from one tick of a recording."""

import errno
import os
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

import msgspec
from pynvml import NVML_ERROR_LIBRARY_NOT_FOUND, NVML_ERROR_NOT_SUPPORTED

from stallscope_collector.machine import Answer, Answers, NvmlError
from stallscope_collector.machine.recording import Header, Inputs, Tick


class ReplayMachine:
    def __init__(self, header: Header, tick: Tick) -> None:
        self._time_ns = tick.time_ns
        self._inputs = Inputs()
        self._inputs.overlay(header)
        self._inputs.overlay(tick)
        self._gpu_count = len(tick.gpus or header.gpus)  # The header still lists a GPU that has gone since.

    def monotonic_ms(self) -> int:
        return self._time_ns // 10**6

    def read(self, path: str) -> str:
        if path in self._inputs.files and path not in self._inputs.file_errors:
            return self._inputs.files[path]
        raise _error(self._inputs.file_errors.get(path, errno.ENOENT), path)

    def folders(self, path: str) -> list[str]:
        return sorted({name.partition("/")[0] for name in self._under(path) if "/" in name})

    def entries(self, path: str) -> list[str]:
        if path in self._inputs.answers.get("entries", ()) or path in self._inputs.failures.get("entries", ()):
            return self._recorded("entries", path, list[str])
        return sorted({name.partition("/")[0] for name in self._under(path)})

    def nvidia_driver(self) -> tuple[str, int]:
        inputs = self._inputs
        if inputs.driver_error or not (inputs.driver or inputs.gpus):
            raise NvmlError(inputs.driver_error or NVML_ERROR_LIBRARY_NOT_FOUND)
        return inputs.driver or "", self._gpu_count

    def nvml(self, index: int, names: Sequence[str]) -> Answers:
        recorded = self._inputs.gpus[index] if index < len(self._inputs.gpus) else {}
        return {name: recorded.get(name, {"error": NVML_ERROR_NOT_SUPPORTED}) for name in names}

    def consult(self, kind: str, key: str, shape: type[Answer], live: Callable[[], Answer]) -> Answer:
        return self._recorded(kind, key, shape)

    async def consult_async(
        self, kind: str, key: str, shape: type[Answer], live: Callable[[], Awaitable[Answer]]
    ) -> Answer:
        return self._recorded(kind, key, shape)

    def _recorded(self, kind: str, key: str, shape: type[Answer]) -> Answer:
        if failure := self._inputs.failures.get(kind, {}).get(key):
            raise OSError(failure.errno, failure.message)
        if key not in self._inputs.answers.get(kind, {}):
            raise _error(errno.ENOENT, key)
        return msgspec.convert(self._inputs.answers[kind][key], shape)

    def _under(self, folder: str) -> list[str]:
        stem, paths = folder.rstrip("/"), self._sorted_paths
        # "0" is the character after "/".
        if inside := paths[bisect_left(paths, f"{stem}/") : bisect_left(paths, f"{stem}0")]:
            return [path[len(stem) + 1 :] for path in inside]
        raise _error(errno.ENOENT, folder)

    @cached_property
    def _sorted_paths(self) -> list[str]:
        return sorted([*self._inputs.files, *self._inputs.file_errors])


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)
