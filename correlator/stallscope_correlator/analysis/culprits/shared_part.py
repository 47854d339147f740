"""Finds the smallest part that the troubled devices share and sound ones do not."""

import numpy as np

from stallscope_correlator.analysis.culprits.devices import Devices, Part
from stallscope_correlator.analysis.signals.arrays import Floats, Mask

AS_TROUBLED = 0.25
"""A device has the trouble from this share of what the job's worst has."""
LEAST_TROUBLED = 0.4
"""Of a part's devices. The others may not be exposed, as when their traffic stays below a switch."""
LEAST_EXPLAINED, NEARLY_AS_MUCH = 0.6, 0.75
"""Of the job's trouble, and of what the best part explains."""
SOUND_WEIGHT = 0.6
"""What a sound device counts against a part, where a troubled one counts 1 for it."""


class Trouble:
    """One job's trouble, and where else in the fleet it shows."""

    def __init__(self, devices: Devices, own_rows: list[int], usual: float) -> None:
        self.devices = devices
        excess = np.where(devices.is_in_use, devices.values - usual, np.nan)
        worst = np.fmax.reduce(excess[own_rows], initial=0)
        self.is_troubled: Mask = (excess >= AS_TROUBLED * worst) & (worst > 0)
        self.own = sorted((row for row in own_rows if self.is_troubled[row]), key=lambda row: -excess[row])
        """The job's troubled devices, the worst first."""
        self._weights: Floats = np.zeros(len(excess))
        self._weights[self.own] = excess[self.own] / excess[self.own].sum()

    def lies_under(self, *parts: Part) -> bool:
        return self.lies_in(np.any([self.devices.under(part) for part in parts], axis=0))

    def lies_in(self, devices: Mask) -> bool:
        return bool(self._weights[devices].sum() >= LEAST_EXPLAINED)

    def shared_part(self) -> Part | None:
        """A part must hold most of the job's trouble. Among those, the rest of the fleet shows how far it reaches."""
        parts, part_rows, device_rows = self.devices.memberships
        explained, troubled, in_use = (
            np.bincount(part_rows, weights[device_rows], len(parts))
            for weights in (self._weights, self.is_troubled, self.devices.is_in_use)
        )
        explained *= troubled >= LEAST_TROUBLED * in_use
        fitting = np.flatnonzero(explained >= max(LEAST_EXPLAINED, NEARLY_AS_MUCH * explained.max())).tolist()
        ranks = {row: (troubled[row] - SOUND_WEIGHT * (in_use[row] - troubled[row]), -in_use[row]) for row in fitting}
        if not ranks:
            return None
        best = max(ranks, key=ranks.__getitem__)
        # Of two spines above the very same ports, either would be a guess.
        has_twin = any(
            row != best and ranks[row] == ranks[best] and parts[row].kind == parts[best].kind for row in ranks
        )
        return None if has_twin and parts[best].kind != "feed" else parts[best]
