"""A disk that can be slowed: ext4 on a loop device, on a FUSE file that paces its reads."""

import os
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.live.job.slowness import slowed
from tests.live.rig.cpus import FAVOURED
from tests.support.commands import eventually, need, output, run, running

DATA_SET_BYTES = 32 * 2**20


class Disk(NamedTuple):
    data_set: Path
    server_pid: int

    def slowed(self):
        return slowed(self.server_pid)


@contextmanager
def fuse_file(folder, contents):
    """A copy of the file `contents` that FUSE serves."""
    need("gcc", "pkg-config", "umount")
    if not Path("/dev/fuse").exists():
        pytest.skip("needs FUSE")
    server, paced = _build_server(folder), folder / "paced.img"
    paced.touch()
    with running(*FAVOURED, server, contents, paced) as process:
        try:
            eventually(lambda: paced.stat().st_size)
            yield Disk(paced, process.pid)
        finally:
            run("umount", "--lazy", paced)


@contextmanager
def mounted_disk(folder):
    need("mkfs.ext4", "mount")
    if not Path("/dev/loop-control").exists():
        pytest.skip("needs loop devices")
    (mount_point := folder / "mount").mkdir()
    with fuse_file(folder, _make_image(folder)) as paced:
        output("mount", "-o", "loop,ro", paced.data_set, mount_point)  # The loop device goes with its mount.
        try:
            yield Disk(mount_point / "samples", paced.server_pid)
        finally:
            run("umount", "--lazy", mount_point)


def _build_server(folder):
    flags = run("pkg-config", "--cflags", "--libs", "fuse3")
    if flags.returncode:
        pytest.skip("needs the headers of libfuse 3")
    server = folder / "paced_file"
    output("gcc", "-Wall", "-o", server, Path(__file__).with_name("paced_file.c"), *flags.stdout.split())
    return server


def _make_image(folder):
    contents, image = folder / "contents", folder / "disk.img"
    contents.mkdir()
    # Zeros would be stored as holes, which are read without the disk.
    (contents / "samples").write_bytes(os.urandom(DATA_SET_BYTES))
    output("mkfs.ext4", "-q", "-b", "4096", "-d", contents, image, f"{2 * DATA_SET_BYTES // 1024}k")
    return image
