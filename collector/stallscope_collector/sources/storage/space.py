"""Free space of each file system. One that does not answer in time is reported as hung."""

from stallscope_collector.machine import Machine
from stallscope_collector.machine.free_space import FreeSpaceCalls, Space
from stallscope_collector.sources import (
    AbsentError,
    Interval,
    Readings,
    SharedState,
    Source,
    SourceOptions,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.storage import mounts
from stallscope_collector.sources.values import MIB
from stallscope_collector.tables.file_systems import MountSpace

HUNG_AFTER_S = 3
MOST_MOUNTS = 64
LEFT_OUT = mounts.NOT_STORAGE | mounts.IMAGES


class SpaceOptions(SourceOptions, frozen=True):
    exclude: tuple[str, ...] = ()
    """Mount points that are never asked, with all below them. Asking keeps an automounted one from expiring."""


class FreeSpace(Source):
    name = "space"
    Options = SpaceOptions
    period_s = 5
    patience_s = 15

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._free_space = FreeSpaceCalls()
        self._full_scan_due = Interval(30)
        self._mounted: dict[str, mounts.Mounted] = {}
        self._latest: dict[str, Space] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        if full_scan := self._full_scan_due.due(tick) or not self._latest:
            table = mounts.of_process(machine, "self")
            yield Unparsable(table.damaged_lines)
            self._mounted, self._latest = self._choose(table), {}
        if not self._mounted:
            raise AbsentError("no file system that stores files is mounted")
        points = list(self._mounted)[:MOST_MOUNTS] if full_scan else [p for p, s in self._latest.items() if s.hung]
        for point, space in self._free_space.ask(machine, points, HUNG_AFTER_S):
            self._latest[point] = space
            if not space.error:
                yield _row(self._mounted[point], space)
        for point, space in self._latest.items():
            if space.error:
                yield Unreadable(
                    f"the free space of {point} ({space.error}: remount it, allow access, or `exclude` it)"
                )
        if len(self._mounted) > MOST_MOUNTS:
            yield Unreadable(f"the free space of more than {MOST_MOUNTS} file systems (`exclude` some)")

    def _choose(self, table: mounts.MountTable) -> dict[str, mounts.Mounted]:
        excluded = tuple(point.rstrip("/") + "/" for point in self.findings.options[self.name].exclude)
        uppermost = {each.point: each for each in table.mounts}.values()
        wanted = (each for each in uppermost if each.fs_type not in LEFT_OUT)
        distinct = mounts.one_per_device(each for each in wanted if not f"{each.point}/".startswith(excluded)).values()
        once = {(each.name, each.source): each for each in reversed(distinct)}.values()
        return {each.point: each for each in sorted(once, key=lambda each: (each.point.count("/"), each.point))}


def _row(mount: mounts.Mounted, space: Space) -> MountSpace:
    """A file system without a limit, or FUSE when another user asks, reports a size of 0."""
    return MountSpace(
        file_system=mount.name,
        fs_type=mount.fs_type,
        mount_point=mount.point,
        size_mib=space.blocks * space.block_bytes // MIB if space.blocks else None,
        available_mib=space.blocks_available * space.block_bytes // MIB if space.blocks else None,
        inodes=space.inodes if 0 < space.inodes < 2**53 else None,
        inodes_available=space.inodes_available if 0 < space.inodes < 2**53 else None,
        hung=int(space.hung),
    )


SOURCE = FreeSpace
