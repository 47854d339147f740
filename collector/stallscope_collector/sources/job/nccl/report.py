"""A status report of NCCL, whichever format it came in, and the rows that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stallscope_collector.tables.waits import NcclRank, NcclStatus

MOST_RANKS = 16
WORST_FIRST = NcclRank.columns["status"].worst_first


class RankGpu(NamedTuple):
    """Identifies a rank across communicators, in each of which it has another number."""

    address: str
    pid: int
    nvml_index: int


@dataclass
class Rank:
    number: int | None = None
    communicator_size: int = 0
    fault: str | None = None
    """`dead`, `unresponsive` or `failed`."""
    behind_by: int = 0
    operation: str | None = None
    waits_for_others: bool = False

    @property
    def status(self) -> str | None:
        return self.fault or (("blocked" if self.waits_for_others else "behind") if self.behind_by else None)

    def note_number(self, number: int, communicator_size: int) -> None:
        if communicator_size > self.communicator_size:
            self.number, self.communicator_size = number, communicator_size

    def note_fault(self, fault: str) -> None:
        self.fault = min(fault, self.fault or fault, key=WORST_FIRST.index)

    def note_count(self, operation: str, count: int, least: int, most: int) -> None:
        """`least` and `most` are the counts of the communicator's last and first ranks."""
        self.waits_for_others |= count > least
        if most - count > self.behind_by:
            self.behind_by, self.operation = most - count, operation


@dataclass
class RasReport:
    status: NcclStatus
    ranks: dict[RankGpu, Rank] = field(default_factory=dict)

    def rank(self, gpu: RankGpu) -> Rank:
        return self.ranks.get(gpu) or self.ranks.setdefault(gpu, Rank())

    def rows(self, workload: str) -> Iterator[NcclStatus | NcclRank]:
        status, ranks = self.status, self.ranks.values()
        status.workload = workload
        status.missing = sum(each.fault in ("dead", "unresponsive") for each in ranks)
        status.failed = sum(each.fault == "failed" for each in ranks)
        status.behind = max(status.behind or 0, sum(each.behind_by > 0 for each in ranks))
        yield status
        suspects = [
            (WORST_FIRST.index(each.status), -each.behind_by, gpu) for gpu, each in self.ranks.items() if each.status
        ]
        for *_, gpu in sorted(suspects)[:MOST_RANKS]:
            rank = self.ranks[gpu]
            yield NcclRank(
                workload=workload,
                rank=rank.number,
                address=gpu.address,
                pid=gpu.pid,
                gpu_index=gpu.nvml_index,
                status=rank.status,
                operation=rank.operation,
                behind_by=rank.behind_by or None,
            )
