"""Checks that every expected node reports, and that none is refused."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, Status, on_nodes
from stallscope_correlator.incidents.alerts.wording import clock, count

RETIRED_AFTER_S = 86_400
_LOG = "Read the agent's log there (`journalctl -u stallscope-agent`): it says why it cannot deliver."
_START = (
    "Start the agent there. If it runs, `node` under [agent] must be the scheduler's name for it. "
    "For a trial on some nodes, name those in `hosts` under [correlator]."
)


def nodes(installation: Installation) -> Iterator[CheckResult]:
    if refused := {row["node"]: row["reason"] for row in installation.rows("refused")}:
        text = "the agent runs, but the correlator refuses its batches with HTTP 403. They wait in its spool."
        yield on_nodes("problem", text, refused, f"{refused[min(refused)]}. The view `refused_nodes` has each reason.")
    expected = [node for node in installation.rows("nodes") if node["reporting"] or node["node"] not in refused]
    if not (reporting := sum(node["reporting"] for node in expected)) and not refused:
        newest = installation.newest
        text = f"No agent has reported since {clock(newest)}." if newest else "No agent has reported yet."
        yield CheckResult("problem", text, "Start the agents. If they run, their logs say why they cannot deliver.")
        return
    alike = defaultdict(list)
    for node in expected:
        if not node["reporting"]:
            alike[_trouble(node, installation.now)].append(node["node"])
    for (status, text, fix), names in sorted(alike.items()):
        yield on_nodes(status, text, names, fix)
    if not (alike or refused):
        yield CheckResult("ok", f"{count(reporting, 'node')} reporting, and none missing.")


def _trouble(node: dict[str, Any], now: int) -> tuple[Status, str, str]:
    if node["state"] in ("down", "drained"):
        return "warning", "silent, and down or drained in the scheduler.", "Look again once that is over."
    if node["last_time"] is None:
        return "problem", "in the scheduler, but never heard from.", _START
    if node["state"] is None and node["last_time"] < now - RETIRED_AFTER_S:
        return "warning", "silent for over a day, and in no scheduler.", f"Nothing, if that is meant. {_LOG}"
    return "problem", "no longer reporting.", _LOG


CHECK = nodes
