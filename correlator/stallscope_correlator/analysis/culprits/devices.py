"""The fleet's devices that have one signal, in the seconds before a search, and the parts that they depend on."""

from collections import defaultdict
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from stallscope_correlator.analysis.causes.rule import Search
from stallscope_correlator.analysis.signals import layout
from stallscope_correlator.analysis.signals.arrays import Floats, Ints, Mask, mean_along, measured
from stallscope_correlator.analysis.signals.catalogue import GROUP_OF
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.readings import Readings
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.store import node_names, records

WINDOW_S = 2 * BLOCK_S
EARLIER_S = 120, 30
"""The lower value counts, as either time may fall into a job's start or checkpoint."""

IN_USE = {
    "rdma_port": {"rdma_mib": 1, "ports_down": 0.5, "transmit_wait": 1},
    "nic_flow": {"wire_mib": 1, "paused": 0.01, "pausing": 0.01},
    "mount": {"mount_operations": 2, "mount_waiting": 0.1, "mount_hung": 0.3},
    "job_tcp": {"own_segments": 100, "own_retransmits": 1, "own_sending": 0.1},
    "tcp": {"segments_out": 100, "tcp_timeouts": 0.1},
}
"""By table: the least that a device must do, in any one respect. An idle one is ignored."""


class Part(NamedTuple):
    kind: str
    name: str


class Devices:
    def __init__(self, fleet: Readings, search: Search, end: int) -> None:
        self._fleet, self._search, self._seconds = fleet, search, range(end - WINDOW_S, end)
        self.group = GROUP_OF[search.signal]
        grid = fleet.grid(self.group, self._seconds)
        self.rows = grid.devices.with_row_index("device_row")
        if self.group.table == "nic_flow":  # A port is known by its RDMA device.
            ports = fleet.grid(GROUP_OF["rdma_mib"], self._seconds).devices.drop("key").sort("device")
            ports = ports.unique(["node", "interface"], keep="first")
            self.rows = self.rows.join(ports, ["node", "interface"], "left", maintain_order="left")
        self.values: Floats = search.scale(mean_along(grid[search.signal][:-1], 1))
        self.is_in_use: Mask = measured(self.values)
        if limits := {name: least for name, least in IN_USE.get(self.group.table, {}).items() if name in grid.names}:
            self.is_in_use &= np.any(
                [mean_along(grid[name][:-1], 1) >= least for name, least in limits.items()], axis=0
            )
        self.nodes: list[str] = self.rows["node"].to_list()
        self._row_of = {key: row for row, key in enumerate(self.rows["key"].to_list())}
        self._under: dict[Part, Mask] = {}

    def values_before(self, began: int) -> Floats:
        """Each device's value well before a stall began, since prefetching delays the loss. NaN if it was idle."""
        values = np.full_like(self.values, np.nan)
        for ago_s in EARLIER_S:
            earlier = Devices(Readings(self._fleet.snapshot), self._search, began - ago_s)
            known = dict(compress(zip(earlier._row_of, earlier.values.tolist(), strict=True), earlier.is_in_use))
            values = np.fmin(values, np.array([known.get(key, np.nan) for key in self._row_of], np.float32))
        return values

    def rows_of(self, keys: NDArray[np.uint64]) -> tuple[int, ...]:
        return tuple(sorted({self._row_of[key] for key in keys.tolist() if key in self._row_of}))

    def under(self, part: Part) -> Mask:
        """The devices that depend on a part."""
        if part not in self._under:
            parts, part_rows, device_rows = self.memberships
            self._under[part] = inside = np.zeros(len(self.nodes), bool)
            inside[device_rows[part_rows == (parts.index(part) if part in parts else -1)]] = True
        return self._under[part]

    @cached_property
    def own_parts(self) -> list[Part]:
        """What each device is by itself."""
        return list(map(Part._make, self.rows.select(kind=pl.lit(self._own_kind), name=self._own_name).iter_rows()))

    @cached_property
    def on_node(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, node in enumerate(self.nodes):
            rows[node].append(row)
        return rows

    @cached_property
    def memberships(self) -> tuple[list[Part], Ints, Ints]:
        """The parts from the smallest kind up, and each pair of a part and a device under it."""
        levels = [(self._own_kind, self._own_name), ("node", col("node"))]
        labelled = {"mount": "file_system", "server": "server"}
        shared = [
            (kind, col(labelled[kind])) for kind in self._search.shared if labelled.get(kind) in self.rows.columns
        ]
        # Where one node alone uses a mount, either could be at fault, and the mount is the likelier.
        pairs = [self.rows.select("device_row", kind=pl.lit(kind), name=name) for kind, name in shared + levels]
        every = pl.concat([*pairs, self._nvlink_domains(), self._wired()]).drop_nulls().unique(maintain_order=True)
        parts = every.select("kind", "name").unique(maintain_order=True).with_row_index("part_row")
        numbered = every.join(parts, ["kind", "name"])
        listed = list(map(Part._make, parts.select("kind", "name").iter_rows()))
        return listed, numbered["part_row"].to_numpy(), numbered["device_row"].to_numpy()

    @property
    def _own_kind(self) -> str:
        return (
            "gpu" if self.group.owner == "gpu" else "port" if self.group.table in ("rdma_port", "nic_flow") else "node"
        )

    @property
    def _own_name(self) -> pl.Expr:
        if self._own_kind == "port":
            return col("node") + "/" + pl.coalesce("device", "interface")
        return col(self._own_kind)

    def _nvlink_domains(self) -> pl.DataFrame:
        if "nvlink_domain" not in self._search.shared:
            return self._no_pairs
        domains = self._fleet.grid(layout.NUMBERS, self._seconds).devices
        return self.rows.join(domains, "gpu").select("device_row", kind=pl.lit("nvlink_domain"), name="nvlink_domain")

    def _wired(self) -> pl.DataFrame:
        snapshot, end, kinds = self._fleet.snapshot, self._seconds.stop, self._search.shared
        if not (kinds and snapshot.has(Wiring.table)):
            return self._no_pairs
        is_current = (col("start_time") < end) & (col("end_time").fill_null(end) >= end)
        wiring = records.scan(snapshot, Wiring, end - 1, end).filter(is_current, col("kind").is_in(kinds)).collect()
        names = node_names.known(snapshot).match(wiring["node"].unique(), self.on_node)
        agents = pl.DataFrame(names, {"node": pl.String, "agent": pl.String}, orient="row")
        pairs = self.rows.join(wiring.join(agents, "node"), left_on="node", right_on="agent")
        if self._own_kind == "port":
            pairs = pairs.filter(
                col("via").is_null() | (col("via") == col("device")) | (col("via") == col("interface"))
            )
        return pairs.sort(col("kind").cast(pl.Enum(kinds)), "part").select("device_row", "kind", name="part")

    @property
    def _no_pairs(self) -> pl.DataFrame:
        return pl.DataFrame(schema={"device_row": pl.UInt32, "kind": pl.String, "name": pl.String})
