"""Finds the mounts that a process uses. It returns no file's name, and sends no request to any file system."""

import os
import random
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from stallscope_collector.machine import Machine

KIND = "open_mounts"
MOST_DESCRIPTORS = 256
MOST_FOLDERS = 16
NOT_STORAGE = ("/dev/", "/proc/", "/sys/", "/memfd:")
MOUNT_ID = re.compile(rb"^mnt_id:\s*(\d+)", re.MULTILINE)


def mount_ids(machine: Machine, pid: int, ids_by_point: Mapping[str, int]) -> list[int]:
    """Those of its working directory and of a sample of its open files. Raises OSError."""

    def live() -> list[int]:
        # Opening the link would give the id too, but NFS checks that with its server.
        folder = PurePosixPath(Path(f"/proc/{pid}/cwd").readlink())
        around = [ids_by_point[point] for point in map(str, (folder, *folder.parents)) if point in ids_by_point]
        return sorted({*around[:1], *_of_open_files(pid)})

    return machine.consult(KIND, str(pid), list[int], live)


def _of_open_files(pid: int) -> set[int]:
    descriptors = os.listdir(f"/proc/{pid}/fd")  # noqa: PTH208 - pathlib would cost more than the calls.
    one_per_folder = {}
    for descriptor in random.sample(descriptors, min(len(descriptors), MOST_DESCRIPTORS)):
        with suppress(OSError):  # Closed meanwhile.
            target = os.readlink(f"/proc/{pid}/fd/{descriptor}")  # noqa: PTH115
            if target.startswith("/") and not target.startswith(NOT_STORAGE):
                one_per_folder[target.rpartition("/")[0]] = descriptor
    ids = set[int]()
    for descriptor in list(one_per_folder.values())[:MOST_FOLDERS]:
        with suppress(OSError):
            ids.update(map(int, MOUNT_ID.findall(Path(f"/proc/{pid}/fdinfo/{descriptor}").read_bytes())))
    return ids
