"""Saves how far the search for risks has come. Without this file, the stored rows are read again."""

from stallscope_correlator.analysis.risks.episodes import Episode
from stallscope_correlator.analysis.risks.kind import kinds
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.store import records, state_files
from stallscope_correlator.store.writer import Store

NAME = "risks.state"


class RiskCursor(state_files.StateFile, frozen=True):
    until: int
    episodes: list[Episode]
    files: frozenset[str] = frozenset()
    """The files of telemetry that had not been merged yet. Any other such file holds new rows, however old."""
    late_from: int | None = None
    """From this time, the kinds that judge whole minutes have yet to read some rows."""


def read(store: Store) -> RiskCursor:
    if found := state_files.read(store.folder / NAME, RiskCursor, "looking for risks from the start"):
        return found
    opens_after = {kind.name: kind.bad_minutes for kind in kinds()}
    return RiskCursor(
        until=0,
        episodes=[
            Episode(risk, risk.start_time or 0, risk.start_time or 0, opens_after[risk.kind])
            for risk in records.active(store.snapshot(), Risk)
        ],
    )


def write(store: Store, cursor: RiskCursor) -> None:
    state_files.write(store.folder / NAME, cursor)
