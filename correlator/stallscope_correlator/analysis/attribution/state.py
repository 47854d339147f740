"""What one step of analysis hands to the next."""

from copy import copy
from typing import NamedTuple

import msgspec
import zstandard

from stallscope_correlator.analysis.attribution.tracker import Tracker

RULES_VERSION = 4
"""Raise it with any change that alters results. A new field of `State` needs a default, so that old states carry on."""
OLDEST_RULES = 2
"""States from before these rules have another shape, and are recomputed from raw rows."""


class Look(NamedTuple):
    gpu: str
    t: int
    node: str
    jobs: list[str]
    used: bool = True


class State(msgspec.Struct):
    until: int = 0
    """Every second before this one has been read."""
    trackers: dict[str, Tracker] = {}
    last_looks: list[Look] = []
    unsettled_s: int = 0
    """How many seconds have been read since results were last settled. A state is saved only when that is none."""

    @property
    def settled(self) -> int:
        return self.until - self.unsettled_s

    def fork(self) -> "State":
        """A copy that can go its own way."""
        forked = copy(self)
        forked.trackers = {job: tracker.fork() for job, tracker in self.trackers.items()}
        return forked

    def encode(self) -> bytes:
        return zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode((RULES_VERSION, self)))

    @staticmethod
    def decode(content: bytes, oldest_rules: int = RULES_VERSION) -> "State | None":
        """Return None for a state that is damaged, or that other rules saved."""
        try:
            version, state = msgspec.msgpack.decode(zstandard.decompress(content), type=tuple[int, msgspec.Raw])
            return msgspec.msgpack.decode(state, type=State) if oldest_rules <= version <= RULES_VERSION else None
        except (zstandard.ZstdError, msgspec.DecodeError):
            return None
