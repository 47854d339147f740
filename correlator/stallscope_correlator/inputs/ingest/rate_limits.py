"""Limits how many nodes may send, and how many bytes a second each may send."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable

BURST_S = 10
LEAST_COST = 4096
"""A request is work even when it holds next to nothing."""
FORGOTTEN_AFTER_S = 600


class NodeSlots:
    def __init__(self, most: int, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._most = most
        self._monotonic = monotonic
        self._heard: OrderedDict[str, float] = OrderedDict()

    def take(self, node: str) -> bool:
        """Return whether the node has a slot. It keeps it for as long as it reports."""
        _forget(self._heard, now := self._monotonic())
        self._heard.pop(node, None)
        if len(self._heard) < self._most:
            self._heard[node] = now
        return node in self._heard


class RateLimiter:
    def __init__(self, mib_per_s: float, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._bytes_per_s = mib_per_s * 2**20
        self._monotonic = monotonic
        # For each sender, the time by which its rate will have paid for what it has sent.
        self._paid_at: OrderedDict[str, float] = OrderedDict()

    def wait_s(self, sender: str) -> float:
        """How long until the sender may go on."""
        return max(self._paid_at.get(sender, -math.inf) - self._monotonic() - BURST_S, 0)

    def charge(self, sender: str, size: int) -> None:
        _forget(self._paid_at, now := self._monotonic())
        self._paid_at[sender] = max(self._paid_at.pop(sender, now), now) + max(size, LEAST_COST) / self._bytes_per_s


def _forget(times: OrderedDict[str, float], now: float) -> None:
    while next(iter(times.values()), now) < now - FORGOTTEN_AFTER_S:
        times.popitem(last=False)
