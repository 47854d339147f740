"""train GPU_FOLDER DATA_SET PEER: load, launch, compute, exchange. It prints the time at which each step ends.

Only the computing is pretended. The loop is never told of a fault.
"""

import itertools
import mmap
import multiprocessing
import os
import socket
import sys
import time
from pathlib import Path

from tests.live.job import peer
from tests.live.rig.gpu import Gpu

LOADERS = 2
PREFETCHED = 4
BATCH_BYTES = 256 * 1024
DECODE_CPU_S = 0.002
LAUNCH_CPU_S = 0.005
KERNEL_S = 0.035


def main(gpu_folder, data_set, peer_address):
    batches = multiprocessing.Queue(PREFETCHED)
    for _ in range(LOADERS):
        multiprocessing.Process(target=_load, args=(data_set, batches), daemon=True).start()
    connections = [connect(peer_address) for _ in range(peer.CONNECTIONS)]
    gpu = Gpu.at(gpu_folder, 0)
    gpu.pid = os.getpid()
    while True:
        _use_cpu(LAUNCH_CPU_S)
        batches.get()  # This wakes a loader. Before the launch, the two would wait for their one CPU in every step.
        gpu.run_kernel(KERNEL_S)
        with gpu.in_collective():
            exchange(connections)
        print(time.time(), flush=True)


def _load(data_set, batches):
    # Past the page cache, as with a data set that is larger than memory. That needs an aligned buffer.
    file, batch = os.open(data_set, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, BATCH_BYTES)
    for offset in itertools.cycle(range(0, data_set.stat().st_size, BATCH_BYTES)):
        os.preadv(file, [batch], offset)
        _use_cpu(DECODE_CPU_S)
        batches.put(offset)


def connect(address):
    connection = socket.socket()
    # Every kernel has Reno, while the default differs, and with it how much a short queue drops.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.connect((address, peer.PORT))
    return connection


def exchange(connections):
    for connection in connections:
        connection.sendall(peer.PIECE)
    for connection in connections:
        if not connection.recv(1):
            sys.exit("the peer has gone")


def _use_cpu(seconds):
    enough = time.thread_time() + seconds
    while time.thread_time() < enough:
        sum(range(1000))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
