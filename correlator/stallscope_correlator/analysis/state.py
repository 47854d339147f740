"""What one step of analysis hands to the next, and its saved form."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields

import msgspec
import numpy as np
import polars as pl
import zstandard

from stallscope_correlator.analysis.allocation.holdings import LAST_SEEN
from stallscope_correlator.analysis.signals.catalogue import NAMES
from stallscope_correlator.analysis.stalls.baselines import Baselines
from stallscope_correlator.analysis.stalls.history import History
from stallscope_correlator.analysis.stalls.tracker import Tracker

RULES_VERSION = 5
"""Raise it with any change to the rules, the signals or the state. Analysis then warms up again from raw rows."""

_TRACKERS = msgspec.msgpack.Decoder(list[Tracker])


class OtherRulesError(Exception):
    """The state is intact, but other rules saved it."""


@dataclass(frozen=True)
class State:
    """It never changes, so any step can be taken again from it."""

    until: int
    """Every second before this has been judged."""
    jobs: list[str] = field(default_factory=list)
    baselines: Baselines = field(default_factory=lambda: Baselines.blank(0))
    history: History = field(default_factory=lambda: History.blank(0))
    trackers: dict[str, bytes] = field(default_factory=dict)
    """Of the jobs that have any. They are kept encoded, because a step changes its own copies."""
    last_seen: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=LAST_SEEN))

    @property
    def has_open_stalls(self) -> bool:
        return any(tracker.is_active for content in self.trackers.values() for tracker in _TRACKERS.decode(content))

    def decoded_trackers(self) -> dict[str, list[Tracker]]:
        return {job: _TRACKERS.decode(content) for job, content in self.trackers.items()}

    def of(self, jobs: Sequence[str]) -> "State":
        """With these jobs in this order. Those that it does not know are blank."""
        known, wanted = {job: place for place, job in enumerate(self.jobs)}, set(jobs)
        rows = np.array([known.get(job, -1) for job in jobs], np.int64)
        trackers = {job: content for job, content in self.trackers.items() if job in wanted}
        last_seen = self.last_seen.filter(pl.col("job").is_in(pl.Series(jobs, dtype=pl.String).implode()))
        return State(self.until, list(jobs), self.baselines.take(rows), self.history.take(rows), trackers, last_seen)

    def only(self, jobs: Collection[str]) -> "State":
        return self.of([job for job in self.jobs if job in jobs])

    def without(self, jobs: Collection[str]) -> "State":
        return self.of([job for job in self.jobs if job not in jobs])

    @staticmethod
    def joined(states: Sequence["State"]) -> "State":
        """Of states at one time that have no job in common."""
        return State(
            states[0].until,
            [job for state in states for job in state.jobs],
            Baselines.joined([state.baselines for state in states]),
            History.joined([state.history for state in states]),
            {job: content for state in states for job, content in state.trackers.items()},
            pl.concat([state.last_seen for state in states]),
        )

    def encode(self) -> bytes:
        arrays = [*self.baselines.buffers(), *self.history.buffers()]
        self.last_seen.write_parquet(last_seen := io.BytesIO(), compression="uncompressed")
        content = _Saved(self.until, NAMES, self.jobs, arrays, self.trackers, last_seen.getvalue())
        return zstandard.ZstdCompressor(1, write_checksum=True).compress(
            msgspec.msgpack.encode((RULES_VERSION, content))
        )

    @staticmethod
    def decode(content: bytes) -> "State":
        """Raises `ValueError` if it is damaged."""
        try:
            version, raw = msgspec.msgpack.decode(zstandard.decompress(content), type=tuple[int, msgspec.Raw])
        except zstandard.ZstdError as error:
            raise ValueError(str(error)) from None
        if version != RULES_VERSION or (saved := msgspec.msgpack.decode(raw, type=_Saved)).signals != NAMES:
            raise OtherRulesError
        split = len(fields(Baselines))
        baselines, history = Baselines.from_buffers(saved.arrays[:split]), History.from_buffers(saved.arrays[split:])
        return State(saved.until, saved.jobs, baselines, history, saved.trackers, pl.read_parquet(saved.last_seen))


class _Saved(msgspec.Struct):
    until: int
    signals: list[str]
    jobs: list[str]
    arrays: list[memoryview]
    trackers: dict[str, bytes]
    last_seen: bytes
