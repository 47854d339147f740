"""Turns topology files into changes to the stored wiring. Old wiring is ended, never overwritten."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import polars as pl
from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records import Record
from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from stallscope_correlator.inputs.topology import TopologyFile
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot

BEGINNING = 0
LOADED = "file:"

Kind = TypeVar("Kind", Wiring, SharedPart)


def loaded_source(path: Path) -> str:
    """The source of a file that a command loads. A later file of the same name takes over, wherever it lies."""
    return f"{LOADED}{path.name}"


def changes(
    snapshot: Snapshot,
    layouts: Mapping[str, TopologyFile],
    retired: Callable[[str], bool],
    now: int,
    since: int | None = None,
) -> Iterator[tuple[type[Record], pl.DataFrame]]:
    """The records that give each source its layout and end the `retired` sources, from `since` or else from now.

    The first wiring of a node holds from 1970, so that past incidents have a topology too.
    """
    wiring, parts = (records.active(snapshot, Wiring, after=-1), records.active(snapshot, SharedPart, after=-1))
    sources, known = {each.source for each in wiring}, {(each.node, each.kind) for each in wiring}
    stated = {source: TopologyFile() for source in sources - layouts.keys() if retired(source)}
    stated |= {source: layout for source, layout in layouts.items() if layout.wiring}
    new_wiring: list[Wiring] = []
    new_parts: list[SharedPart] = []
    for source, layout in stated.items():
        first = source not in sources and not any((each.node, each.kind) in known for each in layout.wiring)
        when = since if since is not None else BEGINNING if first else now
        new_wiring += _restated(source, wiring, layout.wiring, when, exactly=since is not None)
        new_parts += _restated(source, parts, layout.parts.values(), when, exactly=since is not None)
    yield Wiring, records.as_frame(Wiring, new_wiring)
    yield SharedPart, records.as_frame(SharedPart, new_parts)


def _restated(source: str, stored: list[Kind], given: Iterable[Kind], when: int, exactly: bool) -> list[Kind]:
    own = [each for each in stored if each.source == source]
    last_change = max((each.end_time or each.start_time or BEGINNING for each in own), default=-1)
    before = (each for each in own if each.end_time is None)
    changed = records.restated(before, (replace(each, source=source) for each in given), max(when, last_change + 1))
    if changed and exactly and when <= last_change:
        last = f"{datetime.fromtimestamp(last_change, UTC):%F %T} UTC"
        raise UserError(f"{source} last changed at {last}, and its history can only be continued after that")
    return changed
