"""peer ADDRESS: the other rank. It answers each piece of gradient once the whole piece has arrived.

SIGUSR1 makes it slow, and SIGUSR2 quick again.
"""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.live.job.slowness import Slowness

PORT = 29500
CONNECTIONS = 4
PIECE = bytes(128 * 1024)


def main(address):
    slowness = Slowness(0.2)
    with socket.create_server((address, PORT)) as listener, ThreadPoolExecutor(CONNECTIONS) as threads:
        print("listening", flush=True)
        for _ in range(CONNECTIONS):
            threads.submit(_answer, listener.accept()[0], slowness)


def _answer(connection, slowness):
    while connection.recv(len(PIECE), socket.MSG_WAITALL):
        slowness.delay()
        connection.sendall(b"!")


if __name__ == "__main__":
    main(sys.argv[1])
