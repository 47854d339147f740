"""Parses the NFS client's counters in /proc/PID/mountstats."""

from collections import Counter
from dataclasses import dataclass, field

from stallscope_collector.machine.mount_secrets import MOUNTSTATS_HEAD
from stallscope_collector.sources.counters import Levels
from stallscope_collector.sources.storage.mounts import NFS, unescape

OPERATION_COLUMNS = {"operations": 0, "transmissions": 1, "queue_ms": 5, "wait_ms": 7}
SERVER_READ, SERVER_WRITTEN = 4, 5  # The columns before them include hits in the page cache.
SENDS_COLUMN = {"tcp": 5, "rdma": 5, "udp": 2}
UNUSED = ("0 0 0 0 0 0 0 0", "0 0 0 0 0 0 0 0 0")


@dataclass
class NfsMount:
    source: str
    point: str
    fs_type: str
    repeat: int
    """How many earlier mounts have the same source and mount point."""
    levels: dict[str, int | None] = field(default_factory=dict)
    damaged_lines: int = 0

    @property
    def key(self) -> tuple[str, str, int]:
        return self.source, self.point, self.repeat


def parse(text: str) -> tuple[list[NfsMount], int]:
    """Return the mounts, and the number of damaged lines."""
    mounts, damaged, seen = list[NfsMount](), 0, Counter[tuple[str, str]]()
    for block in text.replace("\nno device ", "\ndevice none ").replace("\ndevice ", "\n\ndevice ").split("\n\n"):
        heading, *lines = block.strip("\n").split("\n")
        if not (match := MOUNTSTATS_HEAD.fullmatch(heading)):
            damaged += bool(heading)
        elif match[3] in NFS:
            place = unescape(match[1] or ""), unescape(match[2])
            mounts.append(mount := NfsMount(*place, match[3], seen[place]))
            seen[place] += 1
            _read_counters(mount, lines)
            damaged += mount.damaged_lines
    return mounts, damaged


def _read_counters(mount: NfsMount, lines: list[str]) -> None:
    """A sum with a damaged part is unknown: without that part, the next whole reading would look like a burst."""
    sums, incomplete, in_operations = Counter[str](), set[str](), False
    for line in lines:
        name, _, rest = line.strip().partition(":")
        if name == "per-op statistics":
            in_operations = True
            sums.update(dict.fromkeys(OPERATION_COLUMNS, 0))
        elif in_operations and not line[:1].isspace() and ":" not in line:
            mount.damaged_lines += 1  # Another mount's heading.
            incomplete.update(OPERATION_COLUMNS)
            break
        elif name in ("bytes", "xprt") or (in_operations and rest.strip() not in UNUSED):
            levels = _line_levels(name, rest.split())
            sums.update({column: value for column, value in levels.items() if value is not None})
            if unknown := [column for column, value in levels.items() if value is None]:
                mount.damaged_lines += 1
                incomplete.update(unknown)
    mount.levels = {column: None if column in incomplete else value for column, value in sums.items()}


def _line_levels(name: str, words: list[str]) -> Levels:
    if name == "bytes":
        if not (numbers := _numbers(words, 8)):
            return dict.fromkeys(("read_kib", "written_kib"))
        return {"read_kib": numbers[SERVER_READ] // 1024, "written_kib": numbers[SERVER_WRITTEN] // 1024}
    if name == "xprt":
        at = SENDS_COLUMN.get(words[0].partition("-")[0] if words else "")
        if at is None or not (numbers := _numbers(words[1:], at + 3)):
            return dict.fromkeys(("replies", "unanswered"))
        sends, replies, late_replies = numbers[at : at + 3]
        return {"replies": replies, "unanswered": sends - replies - late_replies}
    numbers = _numbers(words, 8)
    return {column: numbers[at] if numbers else None for column, at in OPERATION_COLUMNS.items()}


def _numbers(words: list[str], least: int) -> list[int]:
    """Some kernels print a negative time as unsigned."""
    if len(words) < least or not all(word.isascii() and word.isdecimal() and len(word) <= 20 for word in words):
        return []
    return [number - 2**64 if number >= 2**63 else number for number in map(int, words)]
