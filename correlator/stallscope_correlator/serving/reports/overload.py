"""Says when a job's inference server was overloaded. That costs no GPU time, so the ledger cannot show it."""

from stallscope_correlator.incidents.alerts.wording import clock, count, one_line
from stallscope_correlator.serving.reports.attempts import FoundAttempt
from stallscope_correlator.store.database import Connection

_EPISODES = """
    SELECT epoch(start_time)::BIGINT, epoch(end_time)::BIGINT, evidence FROM risks
    WHERE kind = 'server_overloaded' AND part = $job
        AND start_time BETWEEN to_timestamp($since) AND to_timestamp($until)
        AND short_name(node) IN (SELECT short_name(unnest($nodes::VARCHAR[])))
    ORDER BY end_time DESC NULLS FIRST, start_time DESC"""


def sentences(views: Connection, attempt: FoundAttempt, nodes: list[str]) -> list[str]:
    """`nodes` tells the job from one with the same id in another cluster."""
    about = {"job": attempt.job, "since": attempt.since, "until": attempt.until, "nodes": nodes}
    if not (episodes := views.execute(_EPISODES, about).fetchall()):
        return []
    start, end, evidence = episodes[0]
    when = f"from {clock(start)} to {clock(end)}" if end else f"since {clock(start)}"
    if len(episodes) > 1:
        when = f"{count(len(episodes), 'time')}, the latest {when}"
    return [
        f"Its server {'was' if end else 'has been'} overloaded {when}: more requests came than it could serve.",
        "That is demand, and no lost GPU time.",
        one_line(f"Measured: {'; '.join(evidence)}."),
    ]
