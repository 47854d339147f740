"""Puts a job's verdict into sentences, for an operator and for its owner."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.incidents.alerts.wording import clock, one_line
from stallscope_correlator.incidents.symptom import LOCAL_KINDS, OWNERS
from stallscope_correlator.serving.reports.attempts import FoundAttempt
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.explain import NO_VERDICT, NOT_LOST, not_begun
from stallscope_correlator.serving.reports.job_failure import JobFailure
from stallscope_correlator.serving.reports.results import StallRow
from stallscope_correlator.serving.reports.suggestions import Suggestion, is_notable
from stallscope_correlator.serving.reports.terminal import duration, share

MOST_IN_REPLY = 3
UNDECIDED = ("unknown", "straggler", "hang")


def sentences(
    gpu_seconds: Mapping[str, float], stalls: Sequence[StallRow], failure: JobFailure | None = None
) -> list[str]:
    """The stalls come with the costliest first."""
    return [*([failure.sentence] if failure else []), *map(one_line, _sentences(gpu_seconds, stalls))]


def reply(
    attempt: FoundAttempt, verdict: Sequence[str], stalls: Sequence[StallRow], advice: Sequence[Suggestion]
) -> str:
    title = ("[SIMULATED] " if attempt.cluster == SIMULATED else "") + f"Job {attempt.shown_as or attempt.job}"
    title += f' ("{attempt.name}")' if attempt.name else ""
    title += f", {clock(attempt.since)} to {clock(attempt.until)}" if attempt.since and attempt.until else ""
    lines = [title, " ".join(verdict), *map(_stall, stalls[:MOST_IN_REPLY])]
    lines += [f"What may help: {each.action}" for each in advice]
    return "\n".join(map(one_line, lines))


def gpu_hours(seconds: float) -> str:
    return f"{figure(seconds / 3600)} GPU-hours"


def _sentences(gpu_seconds: Mapping[str, float], stalls: Sequence[StallRow]) -> Iterator[str]:
    total, unmeasured = sum(gpu_seconds.values()), gpu_seconds.get("unmeasured", 0)
    lost = {state: seconds for state, seconds in gpu_seconds.items() if state not in NOT_LOST}
    if not total:
        yield "It has held no GPU."
    elif unmeasured == total:
        yield NO_VERDICT
    elif lost:
        causes = ", ".join(f"{state} {share(seconds / total)}" for state, seconds in lost.items())
        yield f"It lost {share(sum(lost.values()) / total)} of {gpu_hours(total)}: {causes}."
        yield from map(_whose, stalls[:1])
    elif gpu_seconds.keys() & {"working", "underused"}:
        yield f"No stall was found in the {gpu_hours(total - unmeasured)} that were measured."
    else:
        yield not_begun(unmeasured)
    if (underused := gpu_seconds.get("underused", 0)) and is_notable("underused", underused / total):
        yield f"Its GPUs were underused for {share(underused / total)}, which is its own way of working."
    if 0 < unmeasured < total:
        yield f"Of its time, {share(unmeasured / total)} was not measured."


def _whose(stall: StallRow) -> str:
    if stall.chronic:
        whose = "is the job's usual waiting, and no part is shown to be at fault"
    elif _is_the_clusters(stall):
        whose = "points to the cluster, not to the job"
    elif stall.cause in UNDECIDED or stall.part:
        whose = "may be the job's own or the cluster's"
    else:
        whose = "points to the job itself"
    return f"The costliest stall {whose}: {stall.summary}, with confidence {stall.confidence:.0%}."


def _is_the_clusters(stall: StallRow) -> bool:
    is_shared = stall.part_kind not in (None, *LOCAL_KINDS)
    return stall.cause in OWNERS or is_shared or (stall.cause == "straggler" and stall.part is not None)


def _stall(stall: StallRow) -> str:
    length = duration(stall.end - stall.start) + (" so far" if stall.ongoing else "")
    return f"- From {clock(stall.start)}, {stall.lost_fraction:.0%} of progress lost for {length}: {stall.summary}."
