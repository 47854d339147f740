"""The GPU benchmark's job on a stand-in GPU. With `--torch` its steps are the real model's, on the CPU."""

import os
import sys
import time
from pathlib import Path

from tests.benchmarks._gpu import job
from tests.live.rig.gpu import Gpu

if "--torch" in sys.argv:
    import torch

    from tests.benchmarks._gpu import model

    torch.set_num_threads(1)
    steps = model.steps("cpu", torch.bfloat16, width=64, layers=2, batch=2, context=32)
else:
    steps = {"train": lambda: time.sleep(0.02), "generate": lambda: time.sleep(0.1)}
gpu = Gpu.at(Path(os.environ["STAND_IN_GPUS"]), 0)
gpu.pid = os.getpid()
gpu.compute.start()
job.serve({"gpu": "GPU-stand-in-0", "model": "Stand-in"}, steps)
