"""Asks the real NVML, through nvidia-ml-py, for values by the names that recordings use."""

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pynvml

from stallscope_collector.machine import NVML_RELEASED, NVML_STILL_HELD, Answers, NvmlError

FIELD_MEMBERS = {
    pynvml.NVML_VALUE_TYPE_DOUBLE: "dVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_INT: "uiVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG: "ulVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "ullVal",
    pynvml.NVML_VALUE_TYPE_SIGNED_LONG_LONG: "sllVal",
    pynvml.NVML_VALUE_TYPE_SIGNED_INT: "siVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_SHORT: "usVal",
}


class Nvml:
    """`driver`, and `ask` for each GPU, may be called from different threads at once."""

    def __init__(self) -> None:
        self.wanted = True
        self._lock = threading.Lock()
        self._open = False
        self._asking = 0
        self._count = 0
        self._devices: dict[int, _Device] = {}
        self._retired: list[_Device] = []

    def driver(self) -> tuple[str, int]:
        try:
            if not self.wanted:
                raise NvmlError(NVML_RELEASED if self._let_go() else NVML_STILL_HELD)
            if not self._open:
                pynvml.nvmlInit()
                self._open = True
            version, count = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            if not self._open and error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
                _unload_library()  # The matching one may be about to be installed.
            raise NvmlError(error.value) from error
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
                devices[index] = _Device(pynvml.nvmlDeviceGetHandleByIndex(index))
            return devices[index].ask(names)
        except pynvml.NVMLError as error:
            return {name: {"error": error.value} for name in names}
        finally:
            with self._lock:
                self._asking -= 1

    def _retire_devices(self) -> None:
        devices, self._devices = self._devices, {}
        self._retired += devices.copy().values()

    def _let_go(self) -> bool:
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


def _unload_library() -> None:
    """nvidia-ml-py keeps the library for good, but an upgraded driver works only with its own."""
    if library := pynvml.nvmlLib:
        pynvml.nvmlLib = None
        pynvml._nvmlGetFunctionPointer_cache.clear()
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))


class _Device:
    def __init__(self, handle: object) -> None:
        self._handle = handle
        self._gpm_samples: list[object] = []
        self._has_earlier_sample = False

    def ask(self, names: Sequence[str]) -> Answers:
        answers: Answers = {}
        for name in names:
            # Only getters are within reach, so no name can change a device.
            if name.startswith("nvmlDeviceGet"):
                answers[name] = self._call(*_split(name))
        answers |= _attempt(self._gpm_metrics, [name for name in names if name.startswith("NVML_GPM_METRIC_")])
        answers |= _attempt(self._fields, [name for name in names if name.startswith("NVML_FI_DEV_")])
        return answers

    def free(self) -> None:
        for sample in self._gpm_samples:
            with suppress(pynvml.NVMLError):
                pynvml.nvmlGpmSampleFree(sample)

    def _call(self, function: str, arguments: tuple[int, ...]) -> Any:
        try:
            if function == "nvmlDeviceGetGpuFabricInfo":  # Unlike the others, it fills in a structure of the caller's.
                fabric = pynvml.c_nvmlGpuFabricInfo_t()
                pynvml.nvmlDeviceGetGpuFabricInfo(self._handle, ctypes.byref(fabric))
                return {"state": fabric.state, "status": fabric.status}
            return _plain(getattr(pynvml, function)(self._handle, *arguments))
        except pynvml.NVMLError as error:
            return {"error": error.value}

    def _fields(self, names: list[str]) -> list[Any]:
        """A field's optional argument is its scope, such as the number of an NVLink."""
        ids = [(getattr(pynvml, field), *(scope or [0])) for field, scope in map(_split, names)]
        return [
            {"error": field.nvmlReturn} if field.nvmlReturn else getattr(field.value, FIELD_MEMBERS[field.valueType])
            for field in pynvml.nvmlDeviceGetFieldValues(self._handle, ids)
        ]

    def _gpm_metrics(self, names: list[str]) -> list[Any]:
        """GPM gives averages between two samples: the previous call's and this one's."""
        while len(self._gpm_samples) < 2:
            self._gpm_samples.append(pynvml.nvmlGpmSampleAlloc())
        earlier, later = self._gpm_samples
        comparable, self._has_earlier_sample = self._has_earlier_sample, False
        pynvml.nvmlGpmSampleGet(self._handle, later)
        self._gpm_samples.reverse()
        self._has_earlier_sample = True
        if not comparable:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_DATA)

        request = pynvml.c_nvmlGpmMetricsGet_t(pynvml.NVML_GPM_METRICS_GET_VERSION, len(names), earlier, later)
        metrics = request.metrics[: len(names)]
        for metric, name in zip(metrics, names, strict=True):
            metric.metricId = getattr(pynvml, name)
        pynvml.nvmlGpmMetricsGet(request)
        return [{"error": metric.nvmlReturn} if metric.nvmlReturn else metric.value for metric in metrics]


def _attempt(ask: Callable[[list[str]], list[Any]], names: list[str]) -> Answers:
    try:
        return dict(zip(names, ask(names), strict=True)) if names else {}
    except pynvml.NVMLError as error:
        return {name: {"error": error.value} for name in names}


@functools.cache
def _split(name: str) -> tuple[str, tuple[int, ...]]:
    function, _, arguments = name.removesuffix(")").partition("(")
    return function, tuple(int(argument) for argument in arguments.split(",") if argument)


def _plain(value: Any) -> Any:
    if isinstance(value, ctypes.Structure):
        return {name: _plain(getattr(value, name)) for name, *_ in value._fields_}
    if isinstance(value, pynvml.nvmlFriendlyObject):
        return vars(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
