"""A server's clock that the benchmark sets, so that batches are encoded once and never dated again."""

import sys
import threading
import time


class InjectedClock:
    """Each line of standard input is a time. The clock stands at it, until the real time that may follow it."""

    def __init__(self, time_s):
        self._setting = time_s, float("inf")
        threading.Thread(target=self._follow, daemon=True).start()

    def __call__(self):
        time_s, runs_from = self._setting
        return time_s + max(time.time() - runs_from, 0)

    def _follow(self):
        for line in sys.stdin:
            time_s, runs_from, *_ = *line.split(), "inf"
            self._setting = float(time_s), float(runs_from)
