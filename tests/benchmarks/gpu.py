"""The real agent on a real NVIDIA GPU: its values against nvidia-smi, its CPU, and its effect on a job's step time.

It needs PyTorch 2.5 or later, uses one whole GPU for under five minutes, and changes no setting of it.
"""

import shutil
import sys
import time
from pathlib import Path

from tests.benchmarks._gpu.measurement import Durations, measure


def run():
    if not shutil.which("nvidia-smi"):
        print("Nothing was measured: there is no nvidia-smi, so no NVIDIA GPU can be used here.")
        return False
    job = sys.executable, "-m", "tests.benchmarks._gpu.torch_job"
    return measure(job, Path(time.strftime("gpu-benchmark-%Y%m%d-%H%M%S")), Durations())
