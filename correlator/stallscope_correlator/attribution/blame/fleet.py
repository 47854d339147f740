"""The fleet's devices and parts in some seconds. Jobs that stall together ask the same, so answers are kept."""

from collections import defaultdict
from functools import cached_property

import polars as pl

from stallscope_correlator.attribution.blame.cover import Part
from stallscope_correlator.attribution.workspace import Workspace

ALARMED_KINDS = ("cooling_loop", "rack", "feed")


class Fleet:
    def __init__(self, workspace: Workspace, family: str, kinds: tuple[str, ...], since: int, until: int) -> None:
        """`family` is a query in `devices/`, and `kinds` are the kinds of part that can give them their trouble."""
        self._workspace = workspace
        self._kinds = kinds
        self._until = until
        self.devices = workspace.frame(f"blame/devices/{family}", since=since, until=until).with_row_index("device")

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
        return {part: story for _, part, story in sorted(each for each in found if each[2]) if part in self.parts}
