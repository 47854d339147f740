"""An incident's headline, and formatting of counts, times and users' text."""

import re
from datetime import UTC, datetime

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.incidents.node_status import PROVEN_AFTER_MINUTES, Outage
from stallscope_correlator.incidents.symptom import LONGEST_LAG_S

PHASES = {
    "ongoing": "still going on",
    "recovering": "no longer seen, and watched for a relapse",
    "unseen": "no longer measured, so no recovery is known",
    "recovered": "recovered",
    "jobs_ended": "its jobs have ended, so no recovery was measured",
    "withdrawn": "withdrawn, because later rows did not bear it out",
    "merged": "it goes on as incident {merged_into}",
    "closed": "closed by hand",
}
WITHOUT_STALLS = {"unmeasured": "not reporting", "overload": "a server overloaded"}
HOLDS = {
    "drained": "its nodes are drained",
    "planned": "it is planned work",
    "silenced": "it is silenced",
    "backfill": "it was over when it was seen",
}


def headline(
    incident: Incident,
    job: str | None,
    last_stalled: int | None = None,
    stalled_s: int = 0,
    repair: Outage | None = None,
) -> str:
    """`job` was hit worst, `stalled_s` is the longest that any job stalled, and `repair` is the culprit's node's."""
    jobs = f"job {job}" if incident.jobs == 1 and job else count(incident.jobs, "job")
    gpus = count(incident.gpus, "GPU")
    what = (
        f"{jobs} on {gpus} {'idle' if incident.cause == 'idle' else 'waiting' if incident.chronic else 'stalled'}"
        if incident.jobs
        else (f"{gpus} " if incident.gpus else "") + WITHOUT_STALLS.get(incident.cause, "at risk")
    )
    start, state = incident.start_time or 0, PHASES[incident.phase].format(merged_into=incident.merged_into)
    length_s, has_ended = incident.seen_time - start, bool(incident.end_time) and incident.phase != "merged"
    outlasts_stalls = bool(last_stalled and last_stalled < incident.seen_time - LONGEST_LAG_S)
    if incident.phase == "ongoing" and outlasts_stalls:
        state = "no job stalls now, but the incident is still open"
    if incident.phase == "jobs_ended" and repair and repair.returned_time and not repair.relapse_time:
        state = "its jobs have ended, and its node " + ("is repaired" if repair.is_proven else "is back in service")
    when = f"since {clock(start)}"
    if stalled_s and length_s > stalled_s + LONGEST_LAG_S and (has_ended or outlasts_stalls):
        when = (
            f"for {duration(stalled_s)} of the {duration(length_s)} {'from' if has_ended else 'since'} {clock(start)}"
        )
    elif has_ended or incident.phase == "recovering":
        when = f"for {duration(stalled_s or length_s)} from {clock(start)}"
    if incident.held == "silenced" and not has_ended:
        state = f"silenced, {state}"
    mark = "[SIMULATED] " if incident.cluster == SIMULATED else ""
    return one_line(f"{mark}{what} {when}, {state}: {incident.summary}")


def outage(found: Outage) -> str:
    """Where a node stands in its repair."""
    if not found.returned_time:
        return f"{found.node} is {found.state} since {clock(found.since)}" + (
            f" ({found.reason})" if found.reason else ""
        )
    back = f"{found.node} is back in service since {clock(found.returned_time)}"
    relapse = f", but a fault was seen on it at {clock(found.relapse_time)}" if found.relapse_time else ""
    return back + (relapse or f", {found.loaded_minutes} of {PROVEN_AFTER_MINUTES} healthy minutes under load")


def one_line(text: str) -> str:
    """Spells out whatever could begin a line, or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda match: ascii(match[0])[1:-1], text)


def signal(name: str) -> str:
    """An entry of `not_measured`. A mount's name stays as it is."""
    return name if name.startswith("mount ") else name.replace("_", " ")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def duration(seconds: int) -> str:
    if seconds >= 2 * 86_400:
        return f"{seconds / 86_400:.0f} days"
    return (
        f"{seconds} s" if seconds < 120 else f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
    )
