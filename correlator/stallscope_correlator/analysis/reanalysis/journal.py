"""The pieces that are done. It is staged beside them, so that a reanalysis carries on where the last one stopped."""

import hashlib
from contextlib import suppress
from itertools import takewhile

import msgspec
import polars as pl

from stallscope_collector import __version__
from stallscope_correlator.analysis.attribution.state import RULES_VERSION
from stallscope_correlator.analysis.reanalysis.chunk import Chunk
from stallscope_correlator.common.records.wiring import RECORDS as TOPOLOGY
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.staging import StagingArea

NAME = "journal.json"


class Journal(msgspec.Struct):
    terms: str
    """A hash of what results depend on beside rows and jobs."""
    terms_until: int
    basis: dict[int, str]
    """The states that the correlator had saved."""
    pieces: list[Chunk] = []

    def keep_up_with(self, manifest: Manifest) -> None:
        """Forget the pieces that late rows have reached."""
        until = undisturbed_until(self.basis, manifest)
        self.pieces = [piece for piece in self.pieces if piece.order.last <= until]
        self.basis = {saved: path for saved, path in self.basis.items() if saved <= until} | manifest.states

    def save(self, area: StagingArea) -> None:
        area.put(NAME, msgspec.json.encode(self))


def undisturbed_until(basis: dict[int, str], manifest: Manifest) -> int:
    """Late rows or jobs replace the states after them. States also thin out with age, which says nothing."""
    kept = sorted(basis.keys() & manifest.states.keys())
    return max(takewhile(lambda saved: manifest.states[saved] == basis[saved], kept), default=0)


def resumed(area: StagingArea, snapshot: Snapshot, startup_grace_s: int) -> Journal:
    """With the pieces of an earlier run, if they were made on the same terms."""
    newest = max(snapshot.manifest.states)
    journal = Journal(_terms(snapshot, startup_grace_s, newest), newest, snapshot.manifest.states)
    with suppress(msgspec.DecodeError):
        earlier = msgspec.json.decode(area.get(NAME) or b"", type=Journal)
        if earlier.terms == _terms(snapshot, startup_grace_s, earlier.terms_until):
            earlier.keep_up_with(snapshot.manifest)
            journal.basis = earlier.basis
            journal.pieces = [piece for piece in earlier.pieces if piece.order.last <= earlier.terms_until]
    if not journal.pieces:
        discard(area)
    return journal


def discard(area: StagingArea) -> None:
    area.put(NAME, b"")  # First, so that a kill leaves no journal of files that are gone.
    area.clear()


def _terms(snapshot: Snapshot, startup_grace_s: int, until: int) -> str:
    """Cables that were moved after `until` do not count, as on a large site some always are."""
    terms = hashlib.sha256(f"{__version__} {RULES_VERSION} {startup_grace_s}".encode())
    for kind in TOPOLOGY:
        begun = records.scan(snapshot, kind).filter(pl.col("start_time") <= until)
        clipped = begun.with_columns(end_time=pl.min_horizontal("end_time", until))
        terms.update(clipped.sort(kind.key).collect().write_json().encode())
    return terms.hexdigest()
