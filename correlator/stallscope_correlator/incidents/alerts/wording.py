"""An incident's headline, and formatting of counts, times and users' text."""

import re
from datetime import UTC, datetime

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Incident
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
HOLDS = {
    "drained": "its nodes are drained",
    "planned": "it is planned work",
    "backfill": "it was over when it was seen",
}


def headline(incident: Incident, job: str | None, last_stalled: int | None = None) -> str:
    """`job` names the one that was hit worst."""
    jobs = f"job {job}" if incident.jobs == 1 and job else count(incident.jobs, "job")
    gpus = count(incident.gpus, "GPU")
    what = (
        f"{jobs} on {gpus} {'idle' if incident.cause == 'idle' else 'stalled'}"
        if incident.jobs
        else (f"{gpus} " if incident.gpus else "") + ("not reporting" if incident.cause == "unmeasured" else "at risk")
    )
    start, state = incident.start_time or 0, PHASES[incident.phase].format(merged_into=incident.merged_into)
    if incident.phase == "ongoing" and last_stalled and last_stalled < incident.seen_time - LONGEST_LAG_S:
        state = f"last at {clock(last_stalled)}, but the fault is still there"
    over = incident.end_time and incident.phase != "merged"
    when = f"for {duration(incident.seen_time - start)} from {clock(start)}" if over else f"since {clock(start)}"
    mark = "[SIMULATED] " if incident.cluster == SIMULATED else ""
    return one_line(f"{mark}{what} {when}, {state}: {incident.summary}")


def one_line(text: str) -> str:
    """Spells out whatever could begin a line, or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def duration(seconds: int) -> str:
    return (
        f"{seconds} s" if seconds < 120 else f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
    )
