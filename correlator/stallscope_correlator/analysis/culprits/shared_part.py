"""Finds the smallest part that the affected devices share and healthy ones do not."""

import numpy as np

from stallscope_correlator.analysis.culprits.devices import Devices, Part
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, otherwise

AS_AFFECTED = 0.25
"""A device is affected if its excess over normal is at least this share of that of the job's worst device."""
LEAST_AFFECTED = 0.4
"""The share of a part's devices that must be affected. The others may send no traffic through it."""
LEAST_EXPLAINED, NEARLY_AS_MUCH = 0.6, 0.75
"""The shares that a part must explain: of the job's excess, and of what the best part explains."""
HEALTHY_WEIGHT = 0.6
"""What a healthy device counts against a part, where an affected one counts 1 for it."""


class Anomaly:
    """How far one signal is above normal on a job's devices, and on which other devices of the fleet it is too."""

    def __init__(self, devices: Devices, own_rows: list[int], usual: float, before: Floats | None = None) -> None:
        """A device with a value `before` is taken to have had the `usual` one then."""
        self.devices = devices
        values = devices.values if before is None else otherwise(devices.values * usual / before, devices.values)
        excess = np.where(devices.is_in_use, values - usual, np.nan)
        worst = np.fmax.reduce(excess[own_rows], initial=0)
        self.is_affected: Mask = (excess >= AS_AFFECTED * worst) & (worst > 0)
        self.own = sorted((row for row in own_rows if self.is_affected[row]), key=lambda row: -excess[row])
        """The job's affected devices, the worst first."""
        self._weights: Floats = np.zeros(len(excess))
        self._weights[self.own] = excess[self.own] / excess[self.own].sum()

    def lies_under(self, *parts: Part) -> bool:
        return self.lies_in(np.any([self.devices.under(part) for part in parts], axis=0))

    def lies_in(self, devices: Mask) -> bool:
        return bool(self._weights[devices].sum() >= LEAST_EXPLAINED)

    def shared_part(self) -> Part | None:
        """A part must hold most of the job's excess. Among those, the rest of the fleet shows how far it reaches."""
        parts, part_rows, device_rows = self.devices.memberships
        explained, affected, in_use = (
            np.bincount(part_rows, weights[device_rows], len(parts))
            for weights in (self._weights, self.is_affected, self.devices.is_in_use)
        )
        explained *= affected >= LEAST_AFFECTED * in_use
        fitting = np.flatnonzero(explained >= max(LEAST_EXPLAINED, NEARLY_AS_MUCH * explained.max())).tolist()
        ranks = {row: (affected[row] - HEALTHY_WEIGHT * (in_use[row] - affected[row]), -in_use[row]) for row in fitting}
        if not ranks:
            return None
        best = max(ranks, key=ranks.__getitem__)
        # Of two spines above the very same ports, either would be a guess.
        has_twin = any(
            row != best and ranks[row] == ranks[best] and parts[row].kind == parts[best].kind for row in ranks
        )
        return None if has_twin and parts[best].kind != "feed" else parts[best]
