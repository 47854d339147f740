"""A stand-in `nvidia-smi --id=UUID --query-gpu=FIELDS`, which asks the stand-in NVML."""

import os
import sys

import pynvml

options = dict(argument.split("=") for argument in sys.argv[1:])
pynvml.nvmlInit()
gpu = pynvml.nvmlDeviceGetHandleByIndex(int(options["--id"].rpartition("-")[2]))
values = {
    "memory.used": pynvml.nvmlDeviceGetMemoryInfo(gpu).used // 2**20 - 500,
    "memory.reserved": 500,
    "power.draw": f"{pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000:.2f}",
    "temperature.gpu": pynvml.nvmlDeviceGetTemperature(gpu, 0) + int(os.environ.get("STAND_IN_SMI_WARMER_BY", "0")),
    "clocks.sm": pynvml.nvmlDeviceGetClockInfo(gpu, 1),
}
print(", ".join(str(values.get(field, "[N/A]")) for field in options["--query-gpu"].split(",")))
