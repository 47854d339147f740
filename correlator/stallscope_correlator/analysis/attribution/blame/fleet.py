"""The fleet's devices and parts in the seconds before some moment."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import polars as pl

from stallscope_correlator.analysis.attribution.blame.cover import Part
from stallscope_correlator.analysis.attribution.workspace import Workspace

ALARMED_KINDS = ("cooling_loop", "rack", "feed")
WINDOW_S = 10
MEMORY_S = 900
"""How far back a part's own readings are compared."""
AGGRESSOR_WITHIN_S = 45
ASKED_WITHIN_S = 40
"""How long after its moment an inquiry may be made."""


class BadUplink(NamedTuple):
    leaf: str
    name: str
    spine: str | None
    story: str


def show_history(workspace: Workspace) -> None:
    """Let the queries here see further back than the signals do."""
    parts = "cooling", "circuit", "environment", "node_power", "switch_port", "wiring", "parts"
    workspace.show(parts, ASKED_WITHIN_S + MEMORY_S)
    workspace.show(("rdma_port", "mount"), ASKED_WITHIN_S + 2 * AGGRESSOR_WITHIN_S)
    workspace.show(("cgroup", "tasks", "tcp", "nic_flow"), ASKED_WITHIN_S + WINDOW_S)
    workspace.set(memory_s=MEMORY_S)


class Fleet:
    def __init__(self, workspace: Workspace, family: str, kinds: tuple[str, ...], until: int) -> None:
        """`family` is a query in `devices/`, and `kinds` are the kinds of part that can give them their trouble."""
        self._workspace = workspace
        self._family = family
        self._kinds = kinds
        self._until = until
        self.devices = workspace.frame(f"blame/devices/{family}", since=until - WINDOW_S, until=until).with_row_index(
            "device"
        )
        self._aggressors: dict[tuple[Part, int], list[tuple[str, float]]] = {}

    @cached_property
    def parts(self) -> dict[Part, set[int]]:
        """The devices under each part, from the devices themselves upwards."""
        parts: dict[Part, set[int]] = defaultdict(set)
        if "file_system" in self.devices.columns:
            levels = [(pl.lit("mount"), "file_system"), (pl.lit("server"), "server"), (pl.lit("node"), "node")]
        else:
            levels = [(pl.col("kind"), "part"), (pl.lit("node"), "node")]
        for kind, name in levels:
            for device, *part in self.devices.drop_nulls(name).select("device", kind, name).iter_rows():
                parts[Part(*part)].add(device)
        if self._kinds:
            self._workspace.register("devices", self.devices)
            wired = self._workspace.frame("blame/members", kinds=self._kinds, until=self._until)
            parts |= {Part(kind, name): set(devices) for kind, name, devices in wired.iter_rows()}
        return dict(parts)

    @cached_property
    def alarms(self) -> dict[Part, str]:
        """What parts say of themselves, the most telling first."""
        found = [
            (-strength, Part(kind, name), story)
            for kind in ALARMED_KINDS
            if any(part.kind == kind for part in self.parts)
            for name, strength, story in self._workspace.frame(f"blame/alarms/{kind}", until=self._until).iter_rows()
        ]
        return {part: story for _, part, story in sorted(each for each in found if each[2] and each[1] in self.parts)}

    @cached_property
    def bad_uplinks(self) -> list[BadUplink]:
        return list(map(BadUplink._make, self._workspace.frame("blame/uplinks", until=self._until).iter_rows()))

    def aggressors(self, part: Part, began: int) -> list[tuple[str, float]]:
        """The jobs that have taken much of the part's traffic since about `began`, with their shares."""
        if self._family not in ("ports", "mounts") or self._until - began > AGGRESSOR_WITHIN_S:
            return []
        began -= began % 5
        if (part, began) not in self._aggressors:
            self._workspace.register("members", self.devices[sorted(self.parts[part])])
            self._workspace.run(f"blame/flows/{self._family}")
            since = max(self._until - WINDOW_S, began)
            found = self._workspace.frame("blame/aggressor", began=began, since=since, until=self._until)
            self._aggressors[part, began] = found.rows()
        return self._aggressors[part, began]
