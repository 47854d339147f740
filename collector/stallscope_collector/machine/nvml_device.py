"""Asks one NVIDIA GPU for values, by the names that recordings use."""

import ctypes
import functools
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import pynvml

from stallscope_collector.machine import Answers
from stallscope_collector.machine.nvml_gpm import GpmSampler

FIELD_MEMBERS = {
    pynvml.NVML_VALUE_TYPE_DOUBLE: "dVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_INT: "uiVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG: "ulVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "ullVal",
    pynvml.NVML_VALUE_TYPE_SIGNED_LONG_LONG: "sllVal",
    pynvml.NVML_VALUE_TYPE_SIGNED_INT: "siVal",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_SHORT: "usVal",
}
# These fields came with driver 575 and were renumbered in 580.82. Their other ids are power smoothing settings.
FIRST_IDS = {
    "NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN": 251,
    "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN": 252,
    "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN": 253,
}
INTRODUCED_IN, RENUMBERED_IN = [575], [580, 82]
_CALL = re.compile(r"(?:mig(\d+)/)?(nvmlDeviceGet.*)")  # Only getters match, so no name can change a device.


class NvmlDevice:
    def __init__(self, handle: object, driver: str) -> None:
        self._handle = handle
        version = [int(number) for number in re.findall(r"\d+", driver)]
        self._unknown_fields = FIRST_IDS.keys() if version < INTRODUCED_IN else ()
        self._field_ids = FIRST_IDS if version < RENUMBERED_IN else {}
        self._samplers: dict[tuple[int, ...], GpmSampler] = {}

    def ask(self, names: Sequence[str]) -> Answers:
        answers: Answers = {}
        fields, metrics = [], defaultdict(list)
        for name in names:
            if name in self._unknown_fields:
                answers[name] = {"error": pynvml.NVML_ERROR_NOT_SUPPORTED}
            elif name.startswith("NVML_FI_DEV_"):
                fields.append(name)
            elif name.startswith("NVML_GPM_METRIC_"):
                metrics[_split(name)[1]].append(name)
            elif call := _CALL.match(name):
                answers[name] = self._call(call[1], *_split(call[2]))
        for of_one_instance in metrics.values():
            answers |= _attempt(self._gpm_metrics, of_one_instance)
        return answers | _attempt(self._fields, fields)

    def free(self) -> None:
        for sampler in self._samplers.values():
            sampler.free()

    def _call(self, mig_device: str | None, function: str, arguments: tuple[int, ...]) -> Any:
        try:
            handle = self._handle
            if mig_device:
                handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, int(mig_device))
            if function == "nvmlDeviceGetGpuFabricInfo":  # Unlike the others, it fills in a structure of the caller's.
                fabric = pynvml.c_nvmlGpuFabricInfo_t()
                pynvml.nvmlDeviceGetGpuFabricInfo(handle, ctypes.byref(fabric))
                return _plain(fabric)
            if function == "nvmlDeviceGetProcessUtilization":  # It takes the Unix microsecond at which to begin.
                arguments = (time.time_ns() // 1000 - 10**6,)
            return _plain(getattr(pynvml, function)(handle, *arguments))
        except pynvml.NVMLError as error:
            return {"error": error.value}

    def _fields(self, names: list[str]) -> list[Any]:
        """A field's optional argument is its scope, such as the number of an NVLink."""
        ids = [
            (self._field_ids.get(field) or getattr(pynvml, field), *(scope or [0]))
            for field, scope in map(_split, names)
        ]
        return [
            {"error": field.nvmlReturn} if field.nvmlReturn else getattr(field.value, FIELD_MEMBERS[field.valueType])
            for field in pynvml.nvmlDeviceGetFieldValues(self._handle, ids)
        ]

    def _gpm_metrics(self, names: list[str]) -> list[Any]:
        """A metric's optional argument is a MIG instance."""
        instance = _split(names[0])[1]
        if instance not in self._samplers:
            self._samplers[instance] = GpmSampler(self._handle, *instance)
        return self._samplers[instance].averages([getattr(pynvml, _split(name)[0]) for name in names])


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
    if isinstance(value, list | tuple | ctypes.Array):
        return [_plain(item) for item in value]
    return value
