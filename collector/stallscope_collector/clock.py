"""Units of time, and the clock that all agents share: the correlator's."""

import time
from collections.abc import Callable

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEP_S = 60
"""A clock that moves by more than this has been set, as opposed to drifting or being read late."""


def _since_boot() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class SharedClock:
    """Runs on the monotonic clock, so that setting the node's own clock moves no tick."""

    def __init__(self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = _since_boot) -> None:
        self._wall = wall
        self._monotonic = monotonic
        self._epoch = wall() - monotonic()
        self.correction: float | None = None
        """Seconds to add to `uncorrected`. None until a correlator has answered."""

    def uncorrected(self) -> float:
        return self._epoch + self._monotonic()

    def now(self) -> float:
        return self.uncorrected() + (self.correction or 0)

    @property
    def epoch(self) -> float:
        """When the kernel booted, by this clock."""
        return self._epoch + (self.correction or 0)

    def node_offset(self) -> float | None:
        """How many seconds the node's own clock is behind."""
        return None if self.correction is None else self.now() - self._wall()

    def observe(self, sent: float, received: float, replied: float, returned: float) -> None:
        """Learn from one exchange. `sent` and `returned` are `uncorrected`; the other two are the correlator's.

        No message arrives before it leaves, which bounds the correction on both sides. It moves only when it is out
        of bounds, so a slow exchange on a congested link does no harm.
        """
        least, most = replied - returned, received - sent
        current = self.correction or 0
        self.correction = current if least <= current <= most else (least + most) / 2
