"""Parses single values, such as states, times and host lists, in each spelling that Slurm has used."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.jobs import JobState

NOTHING = frozenset({"", "unknown", "none", "n/a", "(null)", "none assigned"})
_SMALLEST_MARKER = 0xFFFF_FFFE  # Slurm's NO_VAL. INFINITE is one more.
_DURATION = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)(?:\.\d+)?")
_STATES: Mapping[str, JobState] = {
    "PENDING": "pending",
    "RUNNING": "running",
    "CONFIGURING": "pending",  # Its nodes may be booting. Slurm then dates its start from when they are up.
    "SUSPENDED": "suspended",
    "STOPPED": "running",  # It was sent SIGSTOP, and accounting goes on counting its time.
    "COMPLETED": "completed",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "REVOKED": "cancelled",
    "TIMEOUT": "timeout",
    "DEADLINE": "timeout",
    "OUT_OF_MEMORY": "out_of_memory",
    "OUT_OF_ME": "out_of_memory",
    "NODE_FAIL": "node_fail",
    "BOOT_FAIL": "node_fail",
    "PREEMPTED": "preempted",
    "REQUEUED": "requeued",
    "RESIZING": "requeued",  # Accounting goes on with a new record, as after a requeue.
}


def text(value: str | None) -> str | None:
    return None if value is None or value.lower() in NOTHING else value


def number(value: Any) -> int | None:
    """A plain number, or one in `{set, infinite, number}`."""
    if isinstance(value, Mapping):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    return value if isinstance(value, int) and 0 <= value < _SMALLEST_MARKER else None


def epoch(cell: str | None) -> int | None:
    """A time as printed under `SLURM_TIME_FORMAT=%s`."""
    if not (given := text(cell)):
        return None
    if not given.isdecimal():
        raise ValueError(f"{given[:40]!r} is not in Unix seconds, so SLURM_TIME_FORMAT did not reach the command")
    return number(int(given)) or None


def words(value: str | list[str] | None) -> list[str]:
    """A state and its flags: a list, `MIXED+DRAIN`, or `CANCELLED by 1234`."""
    return re.findall(r"[A-Z_]+", (" ".join(value) if isinstance(value, list) else value or "").upper())


@lru_cache(1024)
def state(word: str) -> JobState:
    return _STATES.get(next(iter(words(word)), ""), "unknown")


@lru_cache(4096)
def nodes(listed: str | None) -> tuple[str, ...]:
    try:
        return tuple(hostlist.expand(text(listed) or ""))
    except UserError as error:
        raise ValueError(str(error)) from None


def duration(cell: str) -> int | None:
    """Seconds in `[DAYS-][HH:]MM:SS`. None for a word such as `UNLIMITED`."""
    if not (found := _DURATION.fullmatch(cell)):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@lru_cache(1024)
def exit_status(cell: str) -> tuple[int | None, int | None]:
    """The code and the signal in `3:0`."""
    found = re.fullmatch(r"(\d{1,9}):(\d{1,9})", cell)
    return (int(found[1]), int(found[2])) if found else (None, None)


def json_exit_status(value: Any) -> tuple[int | None, int | None]:
    if isinstance(value, Mapping) and "status" in value:
        signal = value.get("signal") or {}
        return number(value.get("return_code")) or 0, number(signal.get("id", signal.get("signal_id"))) or 0
    waited = number(value)  # As wait(2) gives it.
    return (None, None) if waited is None else (waited >> 8 & 0xFF, waited & 0x7F)


def shown_as(array: int | None, tasks: int | str | None, het: int | None, offset: int | None) -> str | None:
    if array and tasks is not None:
        return f"{array}_{tasks}" if str(tasks).isdecimal() else f"{array}_[{tasks}]"
    return f"{het}+{offset or 0}" if het else None
