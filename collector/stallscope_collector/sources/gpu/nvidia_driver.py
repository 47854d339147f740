"""Finds NVIDIA GPUs. Each becomes a source of its own, so that one that blocks holds up no other."""

import pynvml

from stallscope_collector.machine import NVML_RELEASED, NVML_STILL_HELD, Machine, NvmlError
from stallscope_collector.sources import AbsentError, Readings, SharedState, SourceError, SourceOptions, Unreadable
from stallscope_collector.sources.gpu.nvidia import NvidiaGpu
from stallscope_collector.sources.gpu.nvml_values import describe_error
from stallscope_collector.sources.gpu.providers import GpuDriver

NO_DRIVER = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)


class NvidiaOptions(SourceOptions, frozen=True):
    gpm: bool = True
    """Activity counters. Switch them off where they compete with a profiler."""


class NvidiaDriver(GpuDriver):
    name = "nvidia"
    vendor = "nvidia"
    Options = NvidiaOptions

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._gpus: list[NvidiaGpu] = []
        self._listed: tuple[str, int] = "", 0

    def sample(self, machine: Machine, tick: int) -> Readings:
        try:
            driver, count = machine.nvidia_driver()
        except NvmlError as error:
            self.lists_all = False
            self.released = error.code in (NVML_RELEASED, NVML_STILL_HELD)
            if error.code in NO_DRIVER:
                raise AbsentError(f"no NVIDIA GPU can be seen: {describe_error(error.code)}") from error
            if not self.released:
                raise SourceError(f"NVML does not answer: {describe_error(error.code)}") from error
            self._list("", 0)
            if error.code == NVML_STILL_HELD:
                raise SourceError("cannot let go of NVML while a call is blocked: stop the agent instead") from error
            yield Unreadable("NVIDIA GPUs: NVML was let go on SIGUSR1 (send SIGUSR2 to take it again)")
            return
        self._list(driver, count)
        self.lists_all, self.released = True, False
        if not count:
            raise AbsentError("the NVIDIA driver sees no GPU")

    def _list(self, driver: str, count: int) -> None:
        if (driver, count) == self._listed:
            return
        self._listed = driver, count
        gpm = self.findings.options[self.name].gpm
        self._gpus += [NvidiaGpu(self.findings, index, gpm=gpm) for index in range(len(self._gpus), count)]
        for gpu in self._gpus:
            gpu.reset(driver if gpu.index < count else None)
            self.findings.devices[gpu.name] = gpu


SOURCE = NvidiaDriver
