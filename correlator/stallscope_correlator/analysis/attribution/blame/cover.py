"""Finds the smallest part that the troubled devices share and sound ones do not."""

from collections.abc import Mapping
from typing import NamedTuple

LEAST_TROUBLED = 0.4
LEAST_EXPLAINED = 0.6
NEARLY_AS_MUCH = 0.75
SOUND_WITNESS = 0.6
"""What a sound member counts against a part. It may just not be exposed, as when its traffic stays below a switch."""


class Part(NamedTuple):
    kind: str
    name: str


def share_of(trouble: Mapping[int, float], members: set[int]) -> float:
    return sum(trouble[device] for device in members & trouble.keys()) / sum(trouble.values())


def shared_by(parts: Mapping[Part, set[int]], troubled: set[int], own: Mapping[int, float]) -> Part | None:
    """`parts` has each part's devices, and `own` the trouble of the job's. Of parts that are alike, the first wins.

    A part must hold most of the job's trouble. Among those, the rest of the fleet decides how far the trouble reaches.
    """
    explained = {
        part: share_of(own, members)
        for part, members in parts.items()
        if len(members & troubled) >= LEAST_TROUBLED * len(members)
    }
    enough = max(LEAST_EXPLAINED, NEARLY_AS_MUCH * max(explained.values(), default=0))

    def support(part: Part) -> tuple[float, int]:
        return len(parts[part] & troubled) - SOUND_WITNESS * len(parts[part] - troubled), -len(parts[part])

    best = max((part for part, share in explained.items() if share >= enough), key=support, default=None)
    # Of two spines above the very same ports, either would be a guess.
    twins = (part for part in explained if best and part.kind == best.kind and parts[part] == parts[best])
    return best if len(list(twins)) == 1 else None
