"""Remembers the nodes that were lately refused with HTTP 403, so that they are not mistaken for silent ones."""

import time
from collections.abc import Callable

from stallscope_correlator.common.records.refusals import RefusedNode

REMEMBERED_S = 60
"""An agent tries again at least twice within this time."""
MOST_NODES = 1024


class RefusedNodes:
    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._refused: dict[str, tuple[str, float]] = {}

    def note(self, node: str, reason: str) -> None:
        """The first reason stays, so that a node with several makes one record."""
        if node in self._refused or len(self._refused) < MOST_NODES:
            self._refused[node] = self._refused.get(node, (reason,))[0], self._monotonic()

    def current(self) -> list[RefusedNode]:
        oldest = self._monotonic() - REMEMBERED_S
        self._refused = {node: each for node, each in self._refused.items() if each[1] > oldest}
        return [RefusedNode(node=node, reason=reason) for node, (reason, _) in sorted(self._refused.items())]
