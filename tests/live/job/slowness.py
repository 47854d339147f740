"""How a test slows one of its servers: SIGUSR1 begins it, and SIGUSR2 ends it."""

import os
import signal
import time
from contextlib import contextmanager


class Slowness:
    """The server's side."""

    def __init__(self, delay_s):
        self._delay_s, self._slow = delay_s, False
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, self._switch)

    def _switch(self, number, _):
        self._slow = number == signal.SIGUSR1

    def delay(self):
        if self._slow:
            time.sleep(self._delay_s)


@contextmanager
def slowed(pid):
    os.kill(pid, signal.SIGUSR1)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGUSR2)
