"""The one file that says what a data directory holds. Replacing it is the only way that anything is published."""

from pathlib import Path
from typing import Literal

import msgspec

from stallscope_collector.errors import UserError

VERSION = 2
OLDEST_VERSION = 1
NAME = "manifest.json"
FOREVER = 2**37
"""The end of a span that has none yet."""

Stage = Literal["new", "rolled_up", "kept"]


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """One Parquet file."""

    path: str
    table: str
    first: int
    last: int
    """The span of its rows in Unix seconds: `time` in telemetry, `settled` in results, whole lives in records."""
    rows: int
    merges: int = 0
    times: tuple[int, int] | None = None
    """In results: the span of `time`."""
    seen: int | None = None
    """In records: the latest `seen_time`."""
    stage: Stage = "new"
    """In raw telemetry: whether its rows are in the roll-ups, and whether they outlive their time for an incident."""


class Removal(msgspec.Struct, frozen=True):
    """What retention last removed at one resolution for one reason, and how much it has in all."""

    resolution: str
    reason: str
    time: int
    before: int
    bytes: int


class Manifest(msgspec.Struct):
    version: int
    parts: list[Part] = []
    states: dict[int, str] = {}
    """The file with the analysis's state, by the time up to which it had read."""
    unanalysed_from: int | None = None
    """The time of the oldest row that arrived after the analysis last ran."""
    latest: dict[str, int] = {}
    """The time of each node's newest row."""
    stored_batches: dict[str, list[tuple[int, int]]] = {}
    """For each `node/boot`, the half-open ranges of sequence numbers that are in `parts`."""
    stored_segment: int = 0
    """The last segment of the log that is in `parts`."""
    analysed_until: int | None = None
    """How far a running correlator's results reached when it last said so."""
    raw_from: int = 0
    """Raw rows before this time may be incomplete, so they are never analysed again."""
    minutes_from: int = 0
    """The same for roll-ups by the minute."""
    removals: tuple[Removal, ...] = ()

    def paths(self) -> set[str]:
        return {part.path for part in self.parts} | set(self.states.values())

    def draft(self) -> "Manifest":
        """A copy whose lists and dictionaries may be edited. Their items must be replaced instead."""
        return msgspec.structs.replace(
            self,
            parts=self.parts.copy(),
            states=self.states.copy(),
            latest=self.latest.copy(),
            stored_batches=self.stored_batches.copy(),
        )


class _Versioned(msgspec.Struct):
    version: int


def read(folder: Path) -> Manifest:
    path = folder / NAME
    try:
        content = path.read_bytes()
        if not OLDEST_VERSION <= (version := msgspec.json.decode(content, type=_Versioned).version) <= VERSION:
            raise UserError(f"{folder} has format version {version}, and this release reads up to version {VERSION}")
        return msgspec.json.decode(content, type=Manifest)
    except FileNotFoundError:
        raise UserError(
            f"{folder} holds no stallscope data. `stallscope up`, `serve` and `replay --data` write it"
        ) from None
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from None
