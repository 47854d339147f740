"""Decodes the fields of blocks once for many batches. A node repeats its labels, and all nodes have the same times."""

from collections.abc import Callable
from typing import Generic, TypeVar

from stallscope_collector import wire

Field = TypeVar("Field")

KEPT_S = 10
"""A field that no batch has had for between this and twice as long is dropped."""
LARGEST_FIELD, MOST_BYTES = 2**14, 32 * 2**20
"""Of encoded fields: one, and those of one kind that are taken in `KEPT_S`. The rest are decoded each time."""


class FieldCache:
    """Batches share what it returns, so nothing may change their blocks' lists."""

    def __init__(self) -> None:
        self._caches = _Cache(wire.FIELDS.times), _Cache(_labels), _Cache(wire.FIELDS.measures)
        times, labels, measures = self._caches
        self._decoders = wire.FieldDecoders(times.__getitem__, labels.__getitem__, measures.__getitem__)
        self._period = 0.0

    def decode(self, body: bytes, now: float) -> wire.Batch:
        if now // KEPT_S != self._period:
            self._period = now // KEPT_S
            for cache in self._caches:
                cache.begin_period()
        return wire.decode(body, self._decoders)


class _Cache(dict[bytes, Field], Generic[Field]):
    def __init__(self, decode: Callable[[bytes], Field]) -> None:
        self._decode = decode
        self._earlier: dict[bytes, Field] = {}
        self._bytes = 0

    def __missing__(self, packed: bytes) -> Field:
        field = self._earlier.pop(packed, None) or self._decode(packed)
        if len(packed) <= min(LARGEST_FIELD, MOST_BYTES - self._bytes):
            self[packed] = field
            self._bytes += len(packed)
        return field

    def begin_period(self) -> None:
        self._earlier, self._bytes = dict(self), 0
        self.clear()


def _labels(packed: bytes) -> dict[str, list[str | None]]:
    """Each text is one object, however many rows have it."""
    first: dict[str | None, str | None] = {}
    return {name: list(map(first.setdefault, texts, texts)) for name, texts in wire.FIELDS.labels(packed).items()}
