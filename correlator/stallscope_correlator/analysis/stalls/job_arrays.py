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
        if not len(self.arrays()[0]):
            return self.blank(len(jobs))
        # A saved state's arrays are not aligned, and `take` is twenty times slower than indexing on those.
        taken = type(self)(*(array[jobs] for array in self.arrays()))
        taken.reset(np.flatnonzero(jobs < 0))
        return taken

    @classmethod
    def from_buffers(cls, buffers: Sequence[memoryview]) -> Self:
        """Its arrays cannot be changed."""
        pairs = zip(cls.blank(0).arrays(), buffers, strict=True)
        return cls(*(np.frombuffer(buffer, like.dtype).reshape(-1, *like.shape[1:]) for like, buffer in pairs))

    def buffers(self) -> list[memoryview]:
        return [array.ravel().view(np.uint8).data for array in self.arrays()]

    def reset(self, jobs: Ints) -> None:
        for array, blank in zip(self.arrays(), self.blank(1).arrays(), strict=True):
            array[jobs] = blank
