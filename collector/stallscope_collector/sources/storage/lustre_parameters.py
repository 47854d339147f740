"""Reads and parses a Lustre client's statistics, from /proc, debugfs or `lctl`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stallscope_collector.machine import Machine, commands, entries_optional, read_optional

# From 2.12 on, more and more of them are in debugfs.
ROOTS = ("/proc/fs/lustre", "/sys/kernel/debug/lustre")
FILES = {"llite": ("stats",), "osc": ("stats", "import"), "mdc": ("stats", "import")}
# The suffix is one mount's address in memory. A server's own connections end in a target's name instead.
DEVICE = re.compile(r"(.+?)(?:-((?:OST|MDT)[0-9a-f]{4})-(?:osc|mdc))?-([0-9a-f]{8,16})")
PARAMETER = re.compile(r"^([\w.-]+)=", re.MULTILINE)
STATS_ROW = re.compile(r"(\w+)\s+(\d{1,20}) samples \[(\w+)\](?: \d+ \d+ (\d{1,20})(?: -?\d+)?)?\s*", re.ASCII)
STATS_HEADS = ("snapshot_time", "start_time", "elapsed_time")


class LustreDevice(NamedTuple):
    file_system: str
    target: str | None
    """None for the mount as a whole."""
    instance: str


Parameters = dict[LustreDevice, dict[str, str]]


class LustreStat(NamedTuple):
    samples: int = 0
    unit: str = ""
    total: int = 0


def from_files(machine: Machine) -> Parameters:
    found: Parameters = {}
    for root in ROOTS:
        for kind, names in FILES.items():
            for folder in entries_optional(machine, f"{root}/{kind}"):
                if device := _device(folder):
                    texts = found.setdefault(device, {})
                    for name in names:
                        texts[name] = texts.get(name) or read_optional(machine, f"{root}/{kind}/{folder}/{name}")
    return found


def from_lctl(machine: Machine, lctl: Sequence[str]) -> Parameters:
    """Its status is not 0 if any one pattern matches nothing, so only its output counts."""
    patterns = [f"{kind}.*.{name}" for kind, names in FILES.items() for name in names]
    _, *pieces = PARAMETER.split(commands.run(machine, [*lctl, "get_param", *patterns]).stdout)
    found: Parameters = defaultdict(dict)
    for parameter, text in zip(pieces[::2], pieces[1::2], strict=True):
        kind, _, rest = parameter.partition(".")
        folder, _, name = rest.rpartition(".")
        if name in FILES.get(kind, ()) and (device := _device(folder)):
            found[device][name] = text
    return dict(found)


def parse_stats(text: str) -> tuple[dict[str, LustreStat], int]:
    """Return the rows and the number of damaged ones. Lustre prints no row whose count is 0."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith(STATS_HEADS)]
    matches = [STATS_ROW.fullmatch(line) for line in lines]
    return {row[1]: LustreStat(int(row[2]), row[3], int(row[4] or 0)) for row in matches if row}, matches.count(None)


def import_value(text: str, name: str) -> str | None:
    return match[1].strip() if (match := re.search(rf"^\s+{name}: (.*)", text, re.MULTILINE)) else None


def _device(folder: str) -> LustreDevice | None:
    return LustreDevice(*match.groups()) if (match := DEVICE.fullmatch(folder)) else None
