"""Parses mountinfo, and gives each file system the name that all tables use for it."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.machine.mount_secrets import MOUNTINFO_LINE, REDACTED, safe_source

NFS = ("nfs", "nfs4")
WEKA = "wekafs"
NETWORK = {*NFS, WEKA, "9p", "afs", "beegfs", "ceph", "cifs", "gpfs", "lustre", "panfs", "pvfs2", "smb3", "virtiofs"}
IMAGES = {"overlay", "squashfs", "erofs", "iso9660", "fuse.squashfuse", "fuse.squashfuse_ll", "fuse.fuse-overlayfs"}
"""These hold a fixed image, or repeat the file system below them."""
PROCESSES = ("1", "self")
"""Whose mounts are the node's. An agent in a container has few of its own."""
NOT_STORAGE = {
    *("autofs", "binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "cpuset", "debugfs", "devpts", "devtmpfs"),
    *("efivarfs", "fuse.gvfsd-fuse", "fuse.lxcfs", "fuse.portal", "fusectl", "hugetlbfs", "mqueue", "nfsd", "nsfs"),
    *("proc", "pstore", "ramfs", "resctrl", "rootfs", "rpc_pipefs", "securityfs", "selinuxfs", "sysfs", "tmpfs"),
    "tracefs",
}


class Mounted(NamedTuple):
    id: int
    device: str
    """`major:minor`, which bind mounts share, in every namespace."""
    root: str
    point: str
    fs_type: str
    source: str
    config_file: str | None

    @property
    def name(self) -> str:
        if self.fs_type == "lustre" and ":/" in self.source:
            return self.source.rpartition(":/")[2].partition("/")[0]
        if self.fs_type == "gpfs":
            return self.source.removeprefix("/dev/")
        if self.fs_type == WEKA:
            return WEKA  # Its counters are per client, not per file system.
        return self.point if self.source == REDACTED else self.source

    @property
    def is_remote(self) -> bool:
        """Whether a server may be behind it, so that no disk of this node shows its waits."""
        is_fuse = self.fs_type.partition(".")[0] == "fuse"
        return self.fs_type in NETWORK or (is_fuse and self.fs_type not in NOT_STORAGE | IMAGES)


class MountTable(NamedTuple):
    mounts: list[Mounted]
    damaged_lines: int

    def file_systems(self, fs_types: Collection[str] | None = None) -> dict[str, Mounted]:
        """One mount for each device."""
        return one_per_device(each for each in self.mounts if fs_types is None or each.fs_type in fs_types)


def one_per_device(mounts: Iterable[Mounted]) -> dict[str, Mounted]:
    """Prefer the whole file system to a bind mount, which has a longer root or, in NFS, a longer source."""
    ordered = sorted(mounts, key=lambda each: (len(each.source), len(each.root), len(each.point), each.point))
    chosen: dict[str, Mounted] = {}
    for mount in ordered:
        chosen.setdefault(mount.device, mount)
    return chosen


def unescape(text: str) -> str:
    return re.sub(r"\\([0-3][0-7]{2})(?<!000)", lambda code: chr(int(code[1], 8)), text)


def of_process(machine: Machine, process: int | str) -> MountTable:
    lines = read_optional(machine, f"/proc/{process}/mountinfo").split("\n")
    matches = [MOUNTINFO_LINE.fullmatch(line) for line in lines if line]
    return MountTable([_mounted(*match.groups()) for match in matches if match], matches.count(None))


def of_node(machine: Machine, fs_types: Collection[str]) -> dict[str, Mounted]:
    """The node's file systems of these types, by name."""
    for process in PROCESSES:
        if found := of_process(machine, process).file_systems(fs_types):
            return {each.name: each for each in reversed(found.values())}
    return {}


def _mounted(*fields: str) -> Mounted:
    mount_id, device, root, point, fs_type, source, options = fields
    config = re.search(r"(?:^|,)cfgFile=([\w./-]+)(?:,|$)", options)
    source = unescape(safe_source(fs_type, source))
    return Mounted(int(mount_id), device, root, unescape(point), fs_type, source, config[1] if config else None)
