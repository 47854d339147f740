"""One incident: all that its message says, and its layers."""

import msgspec

from stallscope_correlator.alerts import dossier, message
from stallscope_correlator.alerts.dossier import Dossier
from stallscope_correlator.settings import CorrelatorSettings
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.web import layers
from stallscope_correlator.web.layers import Blame, Layers, Shade
from stallscope_correlator.web.window import Span

LEAST_MARGIN_S = 120


class IncidentPage(Dossier, frozen=True, kw_only=True):
    message: str
    layers: Layers


def load(
    views: Connection, snapshot: Snapshot, settings: CorrelatorSettings, name: str, span: Span
) -> IncidentPage | None:
    if not (found := dossier.load(snapshot, name.strip().lower(), settings)):
        return None
    incident = found.incident
    start, end = incident.start_time or incident.detected_time, incident.seen_time
    margin_s = max(LEAST_MARGIN_S, (end - start) // 4)
    newest = max(end, snapshot.manifest.newest)
    plotted = layers.load(
        views,
        [(each.cluster, each.job, each.attempt) for each in found.jobs],
        Blame(incident.part_kind, incident.part, incident.nodes),
        [Shade(incident.cause, start, end)],
        *span.or_else(start - margin_s, min(end + margin_s, newest)),
    )
    return IncidentPage(**msgspec.structs.asdict(found), message=message.text(found), layers=plotted)
