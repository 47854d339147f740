"""Runs Python's garbage collector between cycles, when few objects are alive."""

import gc
from itertools import count

UNASKED_AFTER_OBJECTS = 2_000_000
CYCLES_PER_COLLECTION, CYCLES_PER_FULL_COLLECTION = 6, 120


class GarbageCollector:
    """Batches and trackers are many short-lived lists. Scanning them while they live costs as much as making them."""

    def __init__(self) -> None:
        gc.set_threshold(UNASKED_AFTER_OBJECTS)
        self._cycles = count(1)

    def after_cycle(self) -> None:
        if (cycle := next(self._cycles)) % CYCLES_PER_COLLECTION == 0:
            gc.collect(generation=1 if cycle % CYCLES_PER_FULL_COLLECTION else 2)
