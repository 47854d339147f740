"""Redacts mount sources and options, which can hold passwords, as with CIFS and rclone."""

import re

REDACTED = "redacted"
NAMED_BY_SOURCE = ("nfs", "nfs4", "lustre", "gpfs", "wekafs", "zfs")
SAFE_OPTION = re.compile(r"r[ow]|cfgFile=[\w./-]+")
BLOCK_DEVICE = re.compile(r"/dev/[\w./-]+")
MOUNTINFO_LINE = re.compile(r"(\d{1,10}) \d+ (\d+:\d+) (\S+) (\S+) \S+ (?:\S+ )*?- (\S+) (\S*) (.*)", re.ASCII)
MOUNTSTATS_HEAD = re.compile(r"(?:device (\S*)|no device) mounted on (\S+) with fstype (\S+).*", re.ASCII)
MOUNTSTATS_NUMBERS = re.compile(r"\s+(\w+:|xprt:\s+\w+|per-op statistics)[\d\s]*", re.ASCII)


def safe_source(fs_type: str, source: str) -> str:
    is_device = BLOCK_DEVICE.fullmatch(source) and source != "/dev/fuse"
    return source if is_device or fs_type in NAMED_BY_SOURCE else REDACTED


def redact(path: str, text: str) -> str:
    """Return the text of any other file as it is."""
    clean = {"mountinfo": _mountinfo_line, "mountstats": _mountstats_line}.get(path.rpartition("/")[2])
    return "\n".join(line and clean(line) for line in text.split("\n")) if clean else text


def _mountinfo_line(line: str) -> str:
    if not (match := MOUNTINFO_LINE.fullmatch(line)):
        return REDACTED
    options = ",".join(filter(SAFE_OPTION.fullmatch, match[7].split(",")))
    return f"{line[: match.start(6)]}{safe_source(match[5], match[6])} {options}"


def _mountstats_line(line: str) -> str:
    if match := MOUNTSTATS_HEAD.fullmatch(line):
        return f"device {safe_source(match[3], match[1] or '')} mounted on {match[2]} with fstype {match[3]}"
    if MOUNTSTATS_NUMBERS.fullmatch(line):
        return line
    name, colon, _ = line.partition(":")
    return f"{name}:\t{REDACTED}" if colon and name[0].isspace() else REDACTED
