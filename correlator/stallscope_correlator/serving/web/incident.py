"""The page of one incident: all that its message says, and its plots."""

import msgspec

from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details, message
from stallscope_correlator.incidents.alerts.facts import IncidentDetails
from stallscope_correlator.serving.reports import freshness
from stallscope_correlator.serving.web import layers
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.layers import Layers, PlottedCulprit, StallSpan
from stallscope_correlator.serving.web.time_axis import TimeSpan

LEAST_MARGIN_S = 90
MOST_PLOTTED_JOBS = 100


class IncidentPage(IncidentDetails, frozen=True, kw_only=True):
    message: str
    silences: list[Silence]
    """Those that hold now for it, its culprit or its jobs."""
    stale: str | None
    """How old the results are, if they are not current."""
    layers: Layers


def load(context: PageContext, name: str, span: TimeSpan) -> IncidentPage | None:
    if not (found := details.load(context.snapshot, name, context.settings, context.viewer)):
        return None
    incident = found.incident
    # A fault may stay for hours after a stall of a minute, which is what there is to see.
    start = min((each.first_time for each in found.jobs), default=incident.start_time or incident.detected_time)
    end = max((each.last_time for each in found.jobs), default=incident.seen_time)
    margin_s = max(LEAST_MARGIN_S, (end - start) // 4)
    plotted = layers.load(
        context.views,
        context.snapshot,
        [(each.cluster, each.job, each.attempt) for each in found.jobs[:MOST_PLOTTED_JOBS]],
        PlottedCulprit(incident.part_kind, incident.part, incident.nodes),
        [StallSpan(incident.cause, start, end)],
        span.or_else(start - margin_s, min(end + margin_s, max(end, context.snapshot.manifest.newest))),
    )
    about = {
        incident.id,
        incident.part,
        *(found.culprit.nodes if found.culprit else ()),
        *(each.job for each in found.jobs),
    }
    silences = responses.silences(context.snapshot, context.now) if context.viewer.sees_all else []
    return IncidentPage(
        **msgspec.structs.asdict(found),
        message=message.text(found),
        silences=[each for each in silences if each.name in about],
        stale=freshness.warning(context.snapshot.manifest, context.now),
        layers=plotted,
    )
