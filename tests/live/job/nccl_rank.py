"""nccl_rank GPU_FOLDER SHARED_FOLDER RANK ADDRESS...: stands in for a rank of NCCL, with its RAS service and links.

It prints the time at which each step ends. While SHARED_FOLDER holds `stuck`, rank 1 launches no collective and the
others wait for it. Each status request adds the rank's number to `asked` there.
"""

import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.live.rig.gpu import Gpu
from tests.support import nccl_ras

LINK_PORT = 40001
KERNEL_S = 0.2
STUCK_RANK = 1


def main(gpu_folder, shared, rank, addresses):
    (shared / f"pid{rank}").write_text(str(os.getpid()))
    stuck, steps = shared / "stuck", 0

    def communicators():
        with (shared / "asked").open("a") as asked:
            print(rank, file=asked)
        counts = [steps + (stuck.exists() and n != STUCK_RANK) for n in range(len(addresses))]
        pids = [int((shared / f"pid{n}").read_text()) for n in range(len(addresses))]
        return [
            [nccl_ras.Rank(address, pid, 0, count) for address, pid, count in zip(addresses, pids, counts, strict=True)]
        ]

    threading.Thread(target=_keep_links_alive, args=(rank, addresses), daemon=True).start()
    gpu = Gpu.at(gpu_folder, 0)
    gpu.pid = os.getpid()
    with nccl_ras.serving(communicators, port=28028):
        while True:
            gpu.run_kernel(KERNEL_S)
            if rank == STUCK_RANK:
                _wait_while(stuck)
            with gpu.in_collective():
                _wait_while(stuck)
            steps += 1
            print(time.time(), flush=True)


def _wait_while(path):
    while path.exists():
        time.sleep(0.05)


def _keep_links_alive(rank, addresses):
    """A ring in the order of addresses. Of two neighbours, the lower one connects."""
    neighbours = {(rank - 1) % len(addresses), (rank + 1) % len(addresses)}
    with socket.create_server((addresses[rank], LINK_PORT)) as listener:
        links = [_connect(addresses[other]) for other in neighbours if other > rank]
        links += [listener.accept()[0] for other in neighbours if other < rank]
        while True:
            for link in links:
                link.sendall(b"!")
            for link in links:
                link.recv(1)
            time.sleep(1)


def _connect(address):
    while True:
        with suppress(ConnectionRefusedError):
            return socket.create_connection((address, LINK_PORT))
        time.sleep(0.1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
