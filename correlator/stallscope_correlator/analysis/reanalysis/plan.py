"""Where a reanalysis begins and ends, and which of its pieces are still to do."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from stallscope_collector.clock import MINUTE
from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.attribution.blame.fleet import MEMORY_S
from stallscope_correlator.analysis.attribution.reader import LOOKBACK_S
from stallscope_correlator.analysis.reanalysis.chunk import Chunk
from stallscope_correlator.analysis.reanalysis.journal import Journal
from stallscope_correlator.analysis.reanalysis.states import ChunkRequest, States
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.schemas import TELEMETRY

LONGEST_PIECE_S = 3600
READS_BACK_S = LOOKBACK_S + MEMORY_S


class PlanProgress(NamedTuple):
    chain: list[Chunk]
    """The pieces that are known to be right: each begins as the one before ends."""
    orders: list[ChunkRequest]
    """The first continues the chain, and the others rest on guesses."""
    first: int
    last: int
    later_results_stand: bool
    """Whether the last piece ends past the range, and in the state that is saved there."""


@dataclass(frozen=True)
class ChunkPlan:
    snapshot: Snapshot
    journal: Journal
    states: States
    since: int
    until: int

    def standing(self) -> PlanProgress:
        chain, orders = list[Chunk](), list[ChunkRequest]()
        begins, state = self._beginning()
        reached = begins
        for first, last in self._stretches(begins):
            if first >= self.until and self._joins(first, state or self._guess(first)):
                break
            reached = last
            if not (start := state or self._guess(first)):
                continue
            order = ChunkRequest(first, last, start)
            if fitting := next((each for each in self.journal.pieces if self.states.alike(each.order, order)), None):
                chain += [] if orders else [fitting]
                state = fitting.end
            else:
                orders.append(order)
                state = None
        return PlanProgress(chain, orders, begins, reached, reached >= self.until and self._joins(reached, state))

    def _beginning(self) -> tuple[int, str | None]:
        """The last usable state before the range. Without one, it starts afresh as far back as it can."""
        manifest = self.snapshot.manifest
        whole = sorted(saved for saved in manifest.states if saved - READS_BACK_S >= manifest.raw_from)
        earlier = [saved for saved in whole if saved <= self.since]
        for saved in reversed(earlier):
            if state := self.states.saved(self.snapshot, saved):
                return saved, state
        if not manifest.raw_from:
            return (minute := _first_look(manifest) // MINUTE * MINUTE), self.states.blank(minute)
        if not earlier:
            advice = f"The earliest --from is {shown(whole[0])}" if whole else "Too few are left to reanalyse"
            raise UserError(f"raw rows from before {shown(manifest.raw_from)} have been removed. {advice}")
        return earlier[0], self.states.blank(earlier[0])

    def _stretches(self, begins: int) -> Iterator[tuple[int, int]]:
        """Stored results can be cut only at a saved state."""
        for first, last in pairwise([begins, *sorted(saved for saved in self.journal.basis if saved > begins)]):
            yield from pairwise([*range(first, last, LONGEST_PIECE_S), last])

    def _guess(self, at: int) -> str | None:
        newest = next((piece.end for piece in reversed(self.journal.pieces) if piece.order.last == at), None)
        if newest or at not in self.journal.basis:
            return newest
        return self.states.saved(self.snapshot, at) or self.states.blank(at)

    def _joins(self, at: int, state: str | None) -> bool:
        saved = self.states.saved(self.snapshot, at)
        return bool(saved and state and self.states.agree(saved, state))


def check_range(snapshot: Snapshot, since: int, until: int) -> None:
    manifest = snapshot.manifest
    if manifest.remote:
        raise UserError("only its correlator writes to a bucket: give that correlator's own data directory")
    if not (manifest.states and snapshot.has("gpu_holder")):
        raise UserError(f"{snapshot.folder} holds no raw rows that have been analysed")
    first, last = _first_look(manifest), manifest.newest
    if until <= first or since >= last:
        raise UserError(f"there are no raw rows in that range. They run from {shown(first)} to {shown(last)}")


def check_undamaged(snapshot: Snapshot, standing: PlanProgress) -> None:
    """The old results may have been made before the rows were lost."""
    for lost in records.lasting(snapshot, DamagedFile, past=0):
        first, last = lost.first_time, lost.last_time or lost.first_time
        if lost.table_name in TELEMETRY and first <= standing.last and last > standing.first:
            raise UserError(
                f"raw rows from {shown(first)} to {shown(last)} were lost with the damaged file {lost.path}, "
                f"and the range needs those from {shown(standing.first)} to {shown(standing.last)}"
            )


def _first_look(manifest: Manifest) -> int:
    return min(each.first for each in manifest.files.spans("gpu_holder")) - 1


def shown(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%F %T} UTC"
