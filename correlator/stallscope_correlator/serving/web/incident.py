"""One incident: all that its message says, and its layers."""

import msgspec

from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import details, message
from stallscope_correlator.incidents.alerts.details import IncidentDetails
from stallscope_correlator.serving.web import layers
from stallscope_correlator.serving.web.layers import Layers, PlottedCulprit, StallSpan
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store.database import Connection, Snapshot

LEAST_MARGIN_S = 120


class IncidentPage(IncidentDetails, frozen=True, kw_only=True):
    message: str
    layers: Layers


def load(
    views: Connection, snapshot: Snapshot, settings: CorrelatorSettings, name: str, span: TimeSpan
) -> IncidentPage | None:
    if not (found := details.load(snapshot, name.strip().lower(), settings)):
        return None
    incident = found.incident
    start, end = incident.start_time or incident.detected_time, incident.seen_time
    margin_s = max(LEAST_MARGIN_S, (end - start) // 4)
    newest = max(end, snapshot.manifest.newest)
    plotted = layers.load(
        views,
        [(each.cluster, each.job, each.attempt) for each in found.jobs],
        PlottedCulprit(incident.part_kind, incident.part, incident.nodes),
        [StallSpan(incident.cause, start, end)],
        *span.or_else(start - margin_s, min(end + margin_s, newest)),
    )
    return IncidentPage(**msgspec.structs.asdict(found), message=message.text(found), layers=plotted)
