"""Cuts each node's time into periods in which neither its processes nor its grants change."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl
from polars import col

from stallscope_correlator.analysis.allocation.assignment import NodeUse
from stallscope_correlator.analysis.allocation.grants import Grants, NodeGrant
from stallscope_correlator.analysis.signals import layout
from stallscope_correlator.analysis.signals.arrays import mean_along
from stallscope_correlator.analysis.signals.grid import key_of
from stallscope_correlator.analysis.signals.readings import Readings

_EDGES = "known_since", "granted_since", "granted_until", "known_until"


class NodeUses:
    def __init__(self, readings: Readings, grants: Grants, seconds: range) -> None:
        self._log = readings.processes(seconds)
        spans = self._log.spans(seconds)
        self._grants = grants.on(spans["node"].unique()).with_row_index("grant")
        self._orders = _slurms_orders(readings, seconds)
        periods = _cut(spans, self._grants).with_row_index("period")
        self._known = (
            periods.lazy()
            .join(self._grants.lazy(), left_on="node", right_on="agent")
            .filter(col("since").is_between("known_since", "known_until", "left"))
            .with_columns(is_active=col("since").is_between("granted_since", "granted_until", "left"))
            .select("period", "grant", "is_active", key_of("grant_digest", "is_active"))
            .collect()
        )
        of_grants = self._known.group_by("period").agg(grants_digest=col("key").sum())
        self.periods = (
            periods.join(of_grants, "period", "left", maintain_order="left")
            .join(self._orders.drop("gpus"), "node", "left", maintain_order="left")
            .with_columns(use=key_of("digest", "other_digest", "grants_digest", "order_digest"))
        )
        """`use` is the same for periods whose `NodeUse` is."""

    def spell_out(self, periods: pl.DataFrame) -> Iterator[NodeUse]:
        known = self._known.join(periods, "period", "semi").sort("grant")
        grants = NodeGrant.from_rows(self._grants[known["grant"]])
        active, names = defaultdict[int, list[NodeGrant]](list), defaultdict[int, set[str]](set)
        for period, is_active, grant in zip(known["period"], known["is_active"], grants, strict=True):
            names[period].update(grant.names)
            active[period] += [grant] * is_active
        rows = periods.join(self._orders, "node", "left", maintain_order="left")
        for period, node, *digests, order in rows["period", "node", "digest", "other_digest", "gpus"].iter_rows():
            yield NodeUse(node, self._log.with_digests(digests), active[period], names[period], order or ())


def _cut(spans: pl.DataFrame, grants: pl.DataFrame) -> pl.DataFrame:
    """Split the spans wherever a grant on their node begins or ends."""
    edges = grants.lazy().unpivot(_EDGES, index="agent", value_name="edge")
    inside = col("edge").is_between("since", "until", "none")
    later = spans.lazy().join(edges, left_on="node", right_on="agent").filter(inside).with_columns(since="edge")
    next_since = pl.when(col("node") == col("node").shift(-1)).then(col("since").shift(-1))
    return (
        pl.concat([spans.lazy(), later.select(spans.columns).unique(["node", "since"])])
        .sort(col("node").hash(), "since")
        .with_columns(until=pl.min_horizontal("until", next_since))
        .collect()
    )


def _slurms_orders(readings: Readings, seconds: range) -> pl.DataFrame:
    """Slurm counts device files, which need not be in NVML's order."""
    grid = readings.grid(layout.NUMBERS, seconds)
    numbered = grid.devices.with_columns(minor=mean_along(grid["minor"][:-1], 1))
    return _in_order(_Numbering(int(numbered.select("key", "node", "minor").hash_rows().sum()), numbered))


@dataclass(frozen=True)
class _Numbering:
    digest: int
    gpus: pl.DataFrame = field(compare=False)


@lru_cache(4)
def _in_order(numbering: _Numbering) -> pl.DataFrame:
    gpus = numbering.gpus.sort("minor", "pci_address", "gpu")
    by_node = gpus.unique("gpu", maintain_order=True).group_by("node").agg(gpus="gpu")
    return by_node.with_columns(order_digest=col("gpus").hash())
