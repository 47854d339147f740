"""Opens and closes the real NVML, through nvidia-ml-py, and keeps a handle for each GPU."""

import ctypes
import threading
from collections.abc import Sequence
from contextlib import suppress

import pynvml

from stallscope_collector.machine import NVML_RELEASED, NVML_STILL_HELD, Answers, NvmlError
from stallscope_collector.machine.nvml_device import NvmlDevice


class _ProcessOfEarly535(ctypes.Structure):
    """The first releases of driver 535 added a member to each process, without a new version of the call."""

    _fields_ = (*pynvml.c_nvmlProcessInfo_v2_t._fields_, ("usedGpuCcProtectedMemory", ctypes.c_ulonglong))


class Nvml:
    """`driver`, and `ask` for each GPU, may be called from different threads at once."""

    def __init__(self) -> None:
        self.wanted = True
        self._lock = threading.Lock()
        self._open = False
        self._asking = 0
        self._version = ""
        self._count = 0
        self._devices: dict[int, NvmlDevice] = {}
        self._retired: list[NvmlDevice] = []

    def driver(self) -> tuple[str, int]:
        try:
            if not self.wanted:
                raise NvmlError(NVML_RELEASED if self._release() else NVML_STILL_HELD)
            if not self._open:
                pynvml.nvmlInit()
                _choose_process_layout()
                self._open = True
            version, count = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            if not self._open and error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
                _unload_library()  # The matching one may be about to be installed.
            raise NvmlError(error.value) from error
        self._version = version
        if count != self._count:  # The indexes have moved.
            self._count = count
            self._retire_devices()
        return version, count

    def ask(self, index: int, names: Sequence[str]) -> Answers:
        with self._lock:
            if not (self.wanted and self._open):
                return {name: {"error": NVML_RELEASED} for name in names}
            self._asking += 1
            devices = self._devices
        try:
            if index not in devices:
                devices[index] = NvmlDevice(pynvml.nvmlDeviceGetHandleByIndex(index), self._version)
            return devices[index].ask(names)
        except pynvml.NVMLError as error:
            return {name: {"error": error.value} for name in names}
        finally:
            with self._lock:
                self._asking -= 1

    def _retire_devices(self) -> None:
        devices, self._devices = self._devices, {}
        self._retired += devices.copy().values()

    def _release(self) -> bool:
        """Shutting down under a call that has not returned could crash the agent."""
        with self._lock:
            if self._asking:
                return False
            was_open, self._open = self._open, False
        if was_open:
            self._retire_devices()
            while self._retired:
                self._retired.pop().free()
            with suppress(pynvml.NVMLError):
                pynvml.nvmlShutdown()
        _unload_library()
        return True


def _choose_process_layout() -> None:
    """Only those releases have confidential computing without the call that later took over the new member."""
    library = pynvml.nvmlLib
    early_535 = hasattr(library, "nvmlDeviceGetConfComputeMemSizeInfo") and not hasattr(
        library, "nvmlDeviceGetRunningProcessDetailList"
    )
    pynvml.c_nvmlProcessInfo_v3_t = _ProcessOfEarly535 if early_535 else pynvml.c_nvmlProcessInfo_v2_t


def _unload_library() -> None:
    """nvidia-ml-py keeps the library for good, but an upgraded driver works only with its own."""
    if library := pynvml.nvmlLib:
        pynvml.nvmlLib = None
        pynvml._nvmlGetFunctionPointer_cache.clear()
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))
