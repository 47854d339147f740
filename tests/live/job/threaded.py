"""threaded GPU_FOLDER INDEX KIND WHERE: a job of one process. It prints the time at which each step ends.

KIND is `peer`, for one that exchanges gradients with the peer at the address WHERE. It is `http` or `file` for one
whose threads load from an object store or a file. With `preprocess`, they load from an object store, and then take
long over each batch.
"""

import http.client
import mmap
import os
import queue
import sys
import threading
import time
from pathlib import Path

from tests.live.job import object_store, peer, train
from tests.live.rig.gpu import Gpu

LOADERS = 4
KERNEL_S = 0.1
PREPROCESS_S = 1.1
FILE_BATCH_BYTES = 1024 * 1024


def main(gpu_folder, index, kind, where):
    batches = queue.Queue(1)
    connections = [train.connect(where) for _ in range(peer.CONNECTIONS)] if kind == "peer" else []
    for _ in range(0 if connections else LOADERS):
        loaded = _from_file(where) if kind == "file" else _from_store(where, PREPROCESS_S * (kind == "preprocess"))
        threading.Thread(target=_load, args=(loaded, batches), daemon=True).start()
    gpu = Gpu.at(gpu_folder, index)
    gpu.pid = os.getpid()
    while True:
        if not connections:
            batches.get()
        gpu.run_kernel(KERNEL_S)
        with gpu.in_collective():
            train.exchange(connections)
        print(time.time(), flush=True)


def _load(loaded, batches):
    for batch in loaded:
        batches.put(batch)


def _from_store(address, preprocess_s):
    connection = http.client.HTTPConnection(address, object_store.PORT, timeout=60)
    while True:
        connection.request("GET", "/bucket/sample")
        yield connection.getresponse().read()
        time.sleep(preprocess_s)


def _from_file(path):
    file, batch = os.open(path, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, FILE_BATCH_BYTES)
    while True:
        yield os.preadv(file, [batch], 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
