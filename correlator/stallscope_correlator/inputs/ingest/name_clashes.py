"""Notices when two running agents use one name."""

import logging
from collections import OrderedDict
from typing import NamedTuple

OVERLAP_S = 10
"""Runs that follow each other may touch, and a corrected clock may move a few seconds."""
MEMORY_S = 60

log = logging.getLogger(__name__)


class _Run(NamedTuple):
    first: int
    last: int
    address: str | None


class NameClashes:
    def __init__(self) -> None:
        self._runs: OrderedDict[str, dict[str, _Run]] = OrderedDict()
        self._clashed: dict[str, int] = {}

    def note(self, node: str, boot: str, newest: int, address: str | None) -> None:
        """Take note of a live batch, whose newest row is from `newest`."""
        # A run that is far ahead of a live batch is from before the clock was set back.
        runs = {each: run for each, run in self._runs.pop(node, {}).items() if run.last <= newest + 2 * MEMORY_S}
        before = runs.pop(boot, _Run(newest, newest, address))
        run = _Run(min(before.first, newest), max(before.last, newest), address)
        others = dict([*runs.items()][-3:])
        for other in others.values():
            if min(run.last, other.last) - max(run.first, other.first) >= OVERLAP_S and other.last > newest - OVERLAP_S:
                self._report(node, newest, other.address, address)
        self._runs[node] = others | {boot: run}
        while max(each.last for each in next(iter(self._runs.values())).values()) < newest - 60 * MEMORY_S:
            self._clashed.pop(self._runs.popitem(last=False)[0], None)

    def clashing(self, now: float) -> list[str]:
        return sorted(node for node, last in [*self._clashed.items()] if abs(last - now) < MEMORY_S)

    def _report(self, node: str, time: int, *addresses: str | None) -> None:
        if abs(self._clashed.get(node, 0) - time) >= MEMORY_S:
            log.warning(
                "two agents call themselves %s, from %s and from %s. The rows of both are stored under that name: "
                "stop one, or give it its own `node` in [agent]",
                node,
                *addresses,
            )
        self._clashed[node] = time
