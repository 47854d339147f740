"""Groups each five seconds of rows into a batch. A hard fault closes the batch at once."""

import uuid
from collections.abc import Iterator

import msgspec

from stallscope_collector import wire
from stallscope_collector.tables.events import Event
from stallscope_collector.tables.gpu import Gpu
from stallscope_collector.wire import Stamped

BATCH_S = 5
LARGEST_BATCH = 2**19
"""Unpacked. Far below the correlator's limits, and below the 1 MiB at which proxies commonly draw theirs."""


class Batcher:
    def __init__(self, node: str) -> None:
        self._node = node
        self._boot = uuid.uuid4().hex
        self._sequence = 0
        self._rows: list[Stamped] = []
        self._on_shared_clock = False
        self._lost_gpus: set[str | None] = set()

    def add(self, tick: int, rows: list[Stamped], *, on_shared_clock: bool) -> list[wire.Batch]:
        """Return the batches that are complete. One batch holds the times of one clock."""
        complete = self.close() if on_shared_clock != self._on_shared_clock else []
        self._on_shared_clock = on_shared_clock
        self._rows += rows
        if self._holds_hard_fault(rows) or tick % BATCH_S == 0:
            complete += self.close()
        return complete

    def close(self) -> list[wire.Batch]:
        batches = [
            wire.Batch(self._node, self._boot, sequence, tables, self._on_shared_clock)
            for sequence, tables in enumerate(_packed(self._rows), self._sequence)
        ]
        self._rows, self._sequence = [], self._sequence + len(batches)
        return batches

    def _holds_hard_fault(self, rows: list[Stamped]) -> bool:
        gpus = [row for _, row in rows if isinstance(row, Gpu)]
        lost_before, self._lost_gpus = self._lost_gpus, {row.gpu for row in gpus if row.lost}
        critical = any(isinstance(row, Event) and row.severity == "critical" for _, row in rows)
        return critical or bool(self._lost_gpus - lost_before) or any(row.ecc_uncorrected for row in gpus)


def _packed(rows: list[Stamped]) -> Iterator[dict[str, wire.Block]]:
    tables = wire.pack(rows)
    if len(rows) > 1 and len(msgspec.msgpack.encode(tables)) > LARGEST_BATCH:
        yield from _packed(rows[: len(rows) // 2])
        yield from _packed(rows[len(rows) // 2 :])
    elif rows:
        yield tables
