"""The `Machine` that records everything that sources read from another."""

import errno
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from stallscope_collector.machine import Answer, Answers, Machine, NvmlError
from stallscope_collector.machine.mount_secrets import redact
from stallscope_collector.machine.recording import Failure, Inputs


class RecordingMachine:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._lock = threading.Lock()
        self._inputs = Inputs()

    def take(self) -> Inputs:
        """Return what was read since the last call."""
        with self._lock:
            taken, self._inputs = self._inputs, Inputs()
        return taken

    def note(self, inputs: Inputs) -> None:
        with self._lock:
            self._inputs.overlay(inputs)

    def monotonic_ms(self) -> int:
        return self._machine.monotonic_ms()

    def read(self, path: str) -> str:
        try:
            text = redact(path, self._machine.read(path))
        except OSError as error:
            if error.errno and not isinstance(error, FileNotFoundError):
                self.note(Inputs(file_errors={path: error.errno}))
            raise
        self.note(Inputs(files={path: text}))
        return text

    def folders(self, path: str) -> list[str]:
        return self._machine.folders(path)

    def entries(self, path: str) -> list[str]:
        return self.consult("entries", path, list[str], lambda: self._machine.entries(path))

    def nvidia_driver(self) -> tuple[str, int]:
        try:
            version, count = self._machine.nvidia_driver()
        except NvmlError as error:
            self.note(Inputs(driver_error=error.code))
            raise
        self.note(Inputs(driver=version, gpus=[{}] * count))
        return version, count

    def nvml(self, index: int, names: Sequence[str]) -> Answers:
        answers = self._machine.nvml(index, names)
        self.note(Inputs(gpus=[*[{}] * index, answers]))
        return answers

    def consult(self, kind: str, key: str, shape: type[Answer], live: Callable[[], Answer]) -> Answer:
        with self._noting_failure(kind, key):
            return self._noted(kind, key, self._machine.consult(kind, key, shape, live))

    async def consult_async(
        self, kind: str, key: str, shape: type[Answer], live: Callable[[], Awaitable[Answer]]
    ) -> Answer:
        with self._noting_failure(kind, key):
            return self._noted(kind, key, await self._machine.consult_async(kind, key, shape, live))

    def _noted(self, kind: str, key: str, answer: Answer) -> Answer:
        self.note(Inputs(answers={kind: {key: msgspec.to_builtins(answer)}}))
        return answer

    @contextmanager
    def _noting_failure(self, kind: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.note(Inputs(failures={kind: {key: Failure(error.errno or errno.EIO, error.strerror or str(error))}}))
            raise
