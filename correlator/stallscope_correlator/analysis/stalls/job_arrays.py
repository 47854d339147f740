"""A base for the parts of the state that are arrays by job."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stallscope_correlator.analysis.signals.arrays import Ints


@dataclass
class JobArrays:
    @classmethod
    def blank(cls, jobs: int) -> Self:
        raise NotImplementedError

    @classmethod
    def joined(cls, some: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*(each.arrays() for each in some), strict=True)))

    def arrays(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, jobs: Ints) -> Self:
        """A copy with those rows. Row -1 is a blank one."""
        taken, is_known = self.blank(len(jobs)), jobs >= 0
        for new, old in zip(taken.arrays(), self.arrays(), strict=True):
            new[is_known] = old[jobs[is_known]]
        return taken

    def reset(self, jobs: Ints) -> None:
        for array, blank in zip(self.arrays(), self.blank(1).arrays(), strict=True):
            array[jobs] = blank
