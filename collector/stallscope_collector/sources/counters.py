"""Turns ever-growing counters into increases."""

from collections.abc import Collection, Hashable, Mapping

Levels = Mapping[str, int | None]
WRAP = 2**32


class Counters:
    """Remembers each device's last reading. A device that is missing from one round is forgotten."""

    def __init__(self, *, wrapping: Collection[str] = ()) -> None:
        """`wrapping` names the counters that have only 32 bits."""
        self._wrapping = wrapping
        self._earlier: dict[Hashable, tuple[int, Levels]] = {}
        self._latest: dict[Hashable, tuple[int, Levels]] = {}
        self._now_ms = 0

    def begin_round(self, now_ms: int) -> None:
        self._earlier, self._latest, self._now_ms = self._latest, {}, now_ms

    def increases(self, device: Hashable, levels: Levels) -> dict[str, int | None]:
        """Return each increase and `interval_ms`. After a reset, or without an earlier reading, it is None."""
        self._latest[device] = self._now_ms, levels
        then_ms, earlier = self._earlier.get(device, (self._now_ms, {}))
        if self._now_ms <= then_ms:
            return dict.fromkeys([*levels, "interval_ms"])
        increases: dict[str, int | None] = {}
        for name, level in levels.items():
            if level is None or (before := earlier.get(name)) is None:
                increases[name] = None
            else:
                increases[name] = level - before if level >= before else self._wrapped(name, level - before)
        increases["interval_ms"] = self._now_ms - then_ms
        return increases

    def since_last(self, now_ms: int, levels: Levels) -> dict[str, int | None]:
        """A whole round, for a source with one device."""
        self.begin_round(now_ms)
        return self.increases(None, levels)

    def _wrapped(self, name: str, change: int) -> int | None:
        """The increase of a counter that fell, unless it was reset."""
        return change + WRAP if name in self._wrapping and 0 < change + WRAP < WRAP // 16 else None
