"""Checks the agents for lost batches, backlogs and other versions."""

from collections.abc import Iterator

from stallscope_collector import __version__
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, on_nodes

USUAL_BACKLOG = 12


def agents(installation: Installation) -> Iterator[CheckResult]:
    yield from list(_troubles(installation)) or [CheckResult("ok", f"All run {__version__}, and have lost nothing.")]


def _troubles(installation: Installation) -> Iterator[CheckResult]:
    if lost := _above(installation, "lost_batches_total", 0):
        fix = "The agent's log says why. If the spool was full, raise `spool_limit_mib`."
        yield on_nodes("warning", f"batches lost since the agent started: {sum(lost.values()):,}.", lost, fix)
    if waiting := _above(installation, "spooled_batches", USUAL_BACKLOG):
        fix = "After an outage this passes. Otherwise look at the network, and at this host's disk."
        yield on_nodes("warning", f"batches that wait to be sent: {sum(waiting.values()):,}.", waiting, fix)
    if others := {each["node"]: str(each["version"]) for each in installation.agents if each["version"] != __version__}:
        text = f"the agent is {', '.join(sorted(set(others.values())))}, and this is {__version__}."
        yield on_nodes("warning", text, others, "Upgrade the correlator, and then the agents.")


def _above(installation: Installation, column: str, limit: int) -> dict[str, int]:
    return {agent["node"]: agent[column] for agent in installation.agents if (agent[column] or 0) > limit}


CHECK = agents
