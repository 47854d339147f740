"""The URLs of an incident's dashboard, page and runbook."""

from urllib.parse import urlencode

from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.settings.alerts import AlertSettings

MARGIN_S = 600
LAYER_DASHBOARDS = {"network": "network", "storage": "storage", "power": "power", "thermal": "power"}


def of(incident: Incident, job: str | None, settings: AlertSettings) -> dict[str, str]:
    links = {}
    if grafana := settings.grafana_url.rstrip("/"):
        name, variables = _dashboard(incident, job)
        until = (incident.seen_time + MARGIN_S) * 1000 if incident.end_time else "now"
        query = urlencode(variables | {"from": ((incident.start_time or 0) - MARGIN_S) * 1000, "to": until})
        links["dashboard"] = f"{grafana}/d/stallscope-{name}?{query}"
    if public := settings.public_url.rstrip("/"):
        links |= {"incident": f"{public}/incidents/{incident.id}", "runbook": f"{public}/runbooks/{incident.cause}"}
    return links


def _dashboard(incident: Incident, job: str | None) -> tuple[str, dict[str, object]]:
    if incident.part_kind == "job":
        return "job", {"var-job": incident.part}
    if incident.is_one_jobs_own and job:
        return "job", {"var-job": job}
    if incident.part_kind in ("gpu", "node") and len(incident.nodes) == 1:
        return "node", {"var-node": incident.nodes[0]}
    return LAYER_DASHBOARDS.get(incident.cause, "fleet"), {}
