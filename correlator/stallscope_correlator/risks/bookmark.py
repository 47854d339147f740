"""How far the search for risks has come. It is only a short cut: without it, the stored rows are read again."""

import logging

import msgspec

from stallscope_collector import disk
from stallscope_correlator.records.risks import Risk
from stallscope_correlator.risks.episodes import Episode
from stallscope_correlator.risks.kind import kinds
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import Store

NAME = "risks.state"

log = logging.getLogger(__name__)


class Bookmark(msgspec.Struct):
    until: int
    episodes: list[Episode]
    files: frozenset[str] = frozenset()
    """The files of telemetry that had not been merged yet. Any other such file holds new rows, however old."""


def read(store: Store) -> Bookmark:
    path = store.folder / NAME
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=Bookmark)
    except FileNotFoundError:
        pass
    except msgspec.DecodeError as error:
        log.warning("%s is damaged (%s); looking for risks from the start", path, error)
    opens_after = {kind.name: kind.bad_minutes for kind in kinds()}
    return Bookmark(
        until=0,
        episodes=[
            Episode(risk, risk.start_time or 0, risk.start_time or 0, opens_after[risk.kind])
            for risk in records.lasting(store.snapshot(), Risk)
        ],
    )


def write(store: Store, bookmark: Bookmark) -> None:
    disk.write_atomically(store.folder / NAME, msgspec.msgpack.encode(bookmark))
