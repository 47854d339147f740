"""How far the search for risks has come. It is only a short cut: without it, the stored rows are read again."""

from stallscope_correlator.records.risks import Risk
from stallscope_correlator.risks.episodes import Episode
from stallscope_correlator.risks.kind import kinds
from stallscope_correlator.store import records, saved
from stallscope_correlator.store.writer import Store

NAME = "risks.state"


class Bookmark(saved.Saved, frozen=True):
    until: int
    episodes: list[Episode]
    files: frozenset[str] = frozenset()
    """The files of telemetry that had not been merged yet. Any other such file holds new rows, however old."""


def read(store: Store) -> Bookmark:
    if found := saved.read(store.folder / NAME, Bookmark, "looking for risks from the start"):
        return found
    opens_after = {kind.name: kind.bad_minutes for kind in kinds()}
    return Bookmark(
        until=0,
        episodes=[
            Episode(risk, risk.start_time or 0, risk.start_time or 0, opens_after[risk.kind])
            for risk in records.lasting(store.snapshot(), Risk)
        ],
    )


def write(store: Store, bookmark: Bookmark) -> None:
    saved.write(store.folder / NAME, bookmark)
