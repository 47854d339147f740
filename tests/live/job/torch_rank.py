"""torch_rank GPU_FOLDER CHECKPOINT: one PyTorch rank over Gloo. It prints the time at which each step ends.

Its rank and its peers come from the environment, as with `torchrun`. Only the GPU's computing is pretended.
"""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed

from tests.live.rig.gpu import Gpu

KERNEL_S = 0.2


def train(gpu, checkpoint):
    gradients = torch.ones(16 * 1024)
    while True:
        gpu.run_kernel(KERNEL_S)
        torch.save(gradients, checkpoint)
        with gpu.in_collective():
            torch.distributed.all_reduce(gradients, torch.distributed.ReduceOp.MAX)
        print(time.time(), flush=True)


def main(gpu_folder, checkpoint):
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo")
    gpu = Gpu.at(gpu_folder, 0)
    gpu.pid = os.getpid()
    train(gpu, checkpoint)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
