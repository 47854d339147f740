"""The result of a check: a status, a finding and its fix."""

from collections.abc import Collection
from typing import Literal

import msgspec

from stallscope_collector import hostlist
from stallscope_correlator.incidents.alerts.wording import count

LONGEST_HOST_LIST = 200

Status = Literal["problem", "warning", "unchecked", "ok"]


class CheckResult(msgspec.Struct, frozen=True):
    status: Status
    text: str
    fix: str | None = None
    check: str = ""
    nodes: list[str] = []


class UncheckedError(Exception):
    """There is nothing to judge by, which is no sign of health."""


def on_nodes(status: Status, text: str, nodes: Collection[str], fix: str) -> CheckResult:
    """One finding for all that share it, however many."""
    return CheckResult(status, f"{named(nodes)}: {text}", fix, nodes=sorted(nodes))


def named(nodes: Collection[str]) -> str:
    listed = hostlist.compress(nodes)
    shown = listed if len(listed) <= LONGEST_HOST_LIST else f"{listed[:LONGEST_HOST_LIST]}..."
    return shown if len(nodes) == 1 else f"{count(len(nodes), 'node')} ({shown})"
