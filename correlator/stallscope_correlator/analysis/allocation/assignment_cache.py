"""Keeps the assignments of each use of a node, because most nodes are used as in the last step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl
from polars import col

from stallscope_correlator.analysis.allocation.assignment import Assignment, NodeUse, assignments

_ROWS = pl.Schema({"use": pl.UInt64} | dict.fromkeys(Assignment._fields, pl.String) | {"share": pl.Float64})


@dataclass
class AssignmentCache:
    """Its frames never change, so a shallow copy may go to another thread."""

    _rows: pl.DataFrame = field(default_factory=_ROWS.to_frame)
    _needed: pl.DataFrame = field(default_factory=pl.Schema({"use": pl.UInt64, "until": pl.Int64}).to_frame)
    """Until when each use was last asked for."""

    def of(self, periods: pl.DataFrame, spell_out: Callable[[pl.DataFrame], Iterable[NodeUse]]) -> pl.DataFrame:
        """A row for each period and assignment. `use` is a digest, for which `spell_out` gives the whole."""
        new = periods.join(self._needed, "use", "anti").unique("use")
        if len(new):
            uses = zip(new["use"], spell_out(new), strict=True)
            rows = [(digest, *assignment) for digest, use in uses for assignment in assignments(use)]
            self._rows = pl.concat([self._rows, pl.DataFrame(list(zip(*rows, strict=True)), _ROWS, orient="col")])
        self._needed = pl.concat([self._needed, periods[["use", "until"]]]).group_by("use").max()
        return periods[["use", "node", "since", "until"]].join(self._rows, "use", maintain_order="left_right")

    def forget_before(self, second: int) -> None:
        self._needed = self._needed.filter(col("until") > second)
        kept = self._rows.join(self._needed, "use", "semi", maintain_order="left")
        self._rows = kept.with_columns(col(pl.String) + "").rechunk()  # A copy, which frees the texts of the rest.
