"""What the owner of a job could change, from its ledger."""

from collections.abc import Iterable, Mapping

import msgspec

from stallscope_correlator.incidents.alerts.actions import OWNER_ACTIONS
from stallscope_correlator.incidents.symptom import LOCAL_KINDS, OWNERS
from stallscope_correlator.serving.reports.results import StallRow

LEAST_SHARE = 0.05
LEAST_UNDERUSED_SHARE = 0.15
"""Even a well-tuned job waits a little at each step."""
MOST = 3
HEADING = "What its owner could change"


class Suggestion(msgspec.Struct, frozen=True):
    state: str
    gpu_seconds: float
    share: float
    """Of the measured GPU time."""
    action: str


def suggest(
    gpu_seconds: Mapping[str, float], chronic: Mapping[str, float], stalls: Iterable[StallRow]
) -> list[Suggestion]:
    """The largest first. Time that the infrastructure or a shared part caused is left out, unless it is chronic."""
    own = {state: chronic.get(state, 0) if state in OWNERS else seconds for state, seconds in gpu_seconds.items()}
    for stall in stalls:
        if stall.cause in own.keys() - OWNERS and not stall.chronic and stall.part_kind not in (None, *LOCAL_KINDS):
            own[stall.cause] -= stall.lost_gpu_seconds
    measured = _measured(gpu_seconds)
    return [
        Suggestion(state, seconds, seconds / measured, OWNER_ACTIONS[state])
        for state, seconds in sorted(own.items(), key=lambda item: -item[1])
        if state in OWNER_ACTIONS and measured and is_notable(state, seconds / measured)
    ][:MOST]


def is_notable(state: str, share: float) -> bool:
    return share >= (LEAST_UNDERUSED_SHARE if state == "underused" else LEAST_SHARE)


def lines(gpu_seconds: Mapping[str, float], found: Iterable[Suggestion]) -> list[str]:
    whole = "its measured GPU time" if gpu_seconds.get("unmeasured") else "its GPU time"
    if said := [f"{_title(each.state)}, {each.share:.0%} of {whole}. {each.action}" for each in found]:
        return said
    if _measured(gpu_seconds):
        return ["Nothing that the job controls took much of its measured GPU time."]
    return ["Not known, because none of its time was measured."]


def _title(state: str) -> str:
    return "CPU" if state == "cpu" else state.capitalize()


def _measured(gpu_seconds: Mapping[str, float]) -> float:
    return sum(seconds for state, seconds in gpu_seconds.items() if state != "unmeasured")
