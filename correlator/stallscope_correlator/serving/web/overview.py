"""The first page: what is wrong now, what it costs, and whether that can be known."""

import msgspec

from stallscope_correlator.common.records.incidents import Incident, PlannedWork
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.severity import cost_order
from stallscope_correlator.serving.web import coverage, queries
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.coverage import LONGEST_LAG_S, Coverage
from stallscope_correlator.store import records

LOSING_WITHIN_S = 600
RECENT_S = 7 * 86_400
MOST_LISTED = 50


class LosingJob(msgspec.Struct):
    cluster: str | None
    job: str
    attempt: int | None
    shown_as: str | None
    name: str | None
    owner: str | None
    gpus: float | None
    cause: str
    summary: str
    lost_fraction: float
    start_time: int
    seen_time: int
    is_stalled: bool
    chronic: bool


class Overview(msgspec.Struct):
    time: int
    simulated: bool
    coverage: Coverage = msgspec.field(name="sight")
    open: list[Incident]
    recent: list[Incident]
    losing_jobs: list[LosingJob]
    left_out: dict[str, int]
    """How many more each list would have."""
    costs: dict[str, float]
    """By incident, where its GPUs have a price."""
    currency: str
    acknowledged: dict[str, str]
    """By open incident: who acknowledged it."""
    silences: list[Silence]
    planned_work: list[PlannedWork]


def load(context: PageContext) -> Overview:
    snapshot, now, settings = context.snapshot, context.now, context.settings
    incidents = records.active(snapshot, Incident, now - RECENT_S)
    still_open = sorted((each for each in incidents if not each.end_time), key=cost_order)
    # A critical fault may cost nothing yet. It must not be among those that are left out.
    listed = sorted(sorted(still_open, key=lambda each: each.severity != "critical")[:MOST_LISTED], key=cost_order)
    ended = (each for each in incidents if each.end_time and each.phase != "merged")
    recent = sorted(ended, key=lambda each: (each.end_time, each.id), reverse=True)
    rows = queries.run(
        context.views,
        "losing_jobs",
        since=now - LOSING_WITHIN_S,
        fresh_from=now - LONGEST_LAG_S,
        routine_checkpoint_s=settings.alerts.shortest_s("checkpoint"),
        most=MOST_LISTED,
    )
    counts = {"open": len(still_open), "recent": len(recent), "losing_jobs": rows[0]["in_all"] if rows else 0}
    return Overview(
        time=now,
        simulated=context.is_simulated,
        coverage=coverage.load(context),
        open=listed,
        recent=recent[:MOST_LISTED],
        losing_jobs=msgspec.convert(rows, list[LosingJob]),
        left_out={name: max(0, count - MOST_LISTED) for name, count in counts.items()},
        costs=details.costs(snapshot, [*listed, *recent[:MOST_LISTED]], settings),
        currency=settings.reports.currency,
        acknowledged=responses.acknowledged(snapshot, listed),
        silences=responses.silences(snapshot, now)[:MOST_LISTED],
        planned_work=[each for each in records.active(snapshot, PlannedWork, now) if each.start_time != each.end_time],
    )
