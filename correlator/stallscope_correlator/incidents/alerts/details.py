"""Loads an incident with its jobs, culprit, cost and advice. The message, the pages and the JSON use this."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.security.viewer import OPERATOR, Viewer
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents import node_status, responses
from stallscope_correlator.incidents.alerts import advice, links, wording
from stallscope_correlator.incidents.alerts.facts import (
    AffectedJob,
    EarlierIncident,
    IncidentDetails,
    NamedJob,
    PauseComparison,
)
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.redaction import without_other_jobs
from stallscope_correlator.incidents.symptom import LOCAL_KINDS
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot

PAUSES_WITHIN_S = 7 * 86_400


def load(
    snapshot: Snapshot, incident_id: str, settings: CorrelatorSettings, viewer: Viewer = OPERATOR
) -> IncidentDetails | None:
    """A job's owner gets only an incident that hit their own jobs, and nothing about others' jobs in it."""
    found = describe(snapshot, stored(snapshot, [incident_id.strip().lower()]), settings, viewer)
    return next((each for each in found if viewer.sees_all or each.jobs), None)


def stored(snapshot: Snapshot, ids: list[str]) -> list[Incident]:
    return [Incident(**row) for row in SqlReader(__package__, snapshot).rows("incidents", ids=ids)] if ids else []


def load_all(snapshot: Snapshot, ids: list[str], settings: CorrelatorSettings) -> dict[str, IncidentDetails]:
    return {each.incident.id: each for each in describe(snapshot, stored(snapshot, ids), settings)}


def describe(
    snapshot: Snapshot, incidents: Sequence[Incident], settings: CorrelatorSettings, viewer: Viewer = OPERATOR
) -> list[IncidentDetails]:
    """Describing many is hardly slower than one. `records.active(snapshot, Incident)` gives those that are open."""
    if not incidents:
        return []
    first = min(each.start_time or 0 for each in incidents)
    ids, since_first = [each.id for each in incidents], SqlReader(__package__, snapshot, first)
    jobs_by_incident = _by_incident(since_first.rows("affected_jobs", ids=ids))
    earlier = _by_incident(SqlReader(__package__, snapshot).rows("earlier_incidents", ids=ids))
    names = node_names.known(snapshot)
    short = {node: names.short(node) for each in incidents for node in each.nodes}
    hosts = {row["host"]: row["listed"] for row in since_first.rows("hosts", hosts=sorted({*short.values()}))}
    listed = {node: hosts.get(name) for node, name in short.items()}
    gpus = _gpus(snapshot, [each.part for each in incidents if each.part_kind == "gpu"])
    pauses = _pauses(snapshot, [each for each in incidents if each.cause == "hang"])
    outages = _outages(snapshot, incidents, first)
    caused = [each.id for each in incidents if each.aggressor and viewer.sees_all]
    aggressors = _by_incident(since_first.rows("aggressors", ids=caused) if caused else [])
    notes = responses.notes(snapshot, incidents)

    def details_of(incident: Incident) -> IncidentDetails:
        rows = jobs_by_incident[incident.id]
        jobs = [AffectedJob(**row) for row in rows if viewer.may_see(row["owner"], row["team"])]
        incident = incident if viewer.sees_all else without_other_jobs(incident)
        aggressor = next((NamedJob(**row) for row in aggressors[incident.id]), None)
        owned_by = f" of {aggressor.owner}" if aggressor and aggressor.owner else ""
        stalled_s = max((each.stalled_seconds for each in jobs), default=0)
        culprit = advice.culprit(incident, listed, gpus.get(incident.part, {}))
        job, outage = jobs[0].job if jobs else None, outages.get(incident.id)
        last_stalled = max((each.last_time for each in jobs), default=None)
        return IncidentDetails(
            incident=incident,
            headline=wording.headline(incident, job and (jobs[0].shown_as or job), last_stalled, stalled_s, outage),
            simulated=incident.cluster == SIMULATED,
            culprit=culprit,
            outage=outage,
            jobs=jobs,
            aggressor=aggressor,
            notes=notes[incident.id] if viewer.sees_all else [],
            pauses=pauses.get(incident.id) if len(jobs) == len(rows) else None,
            cost=_cost(jobs, settings.reports.prices) if len(jobs) == len(rows) else None,
            currency=settings.reports.currency,
            earlier=[EarlierIncident(**row) for row in earlier[incident.id] if viewer.sees_all],
            advice=advice.advise(incident, culprit, job, outage, (incident.aggressor or "") + owned_by),
            runbook=incident.cause,
            links=links.of(incident, job, settings.alerts),
        )

    return [details_of(each) for each in incidents]


def costs(snapshot: Snapshot, incidents: Sequence[Incident], settings: CorrelatorSettings) -> dict[str, float]:
    """By incident, for those whose GPUs all have a price."""
    if not (incidents and (prices := settings.reports.prices)):
        return {}
    reader = SqlReader(__package__, snapshot, min(each.start_time or 0 for each in incidents))
    jobs = _by_incident(reader.rows("affected_jobs", ids=[each.id for each in incidents]))
    found = {name: _cost([AffectedJob(**row) for row in rows], prices) for name, rows in jobs.items()}
    return {name: cost for name, cost in found.items() if cost is not None}


def _by_incident(rows: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("incident")].append(row)
    return grouped


def _outages(snapshot: Snapshot, incidents: Sequence[Incident], since: int) -> dict[str, node_status.Outage]:
    local = [each for each in incidents if each.part_kind in LOCAL_KINDS and len(each.nodes) == 1]
    by_host, short = (
        node_status.outages(snapshot, (each.nodes[0] for each in local), since),
        node_names.known(snapshot).short,
    )
    return {
        each.id: node_status.followed_up(snapshot, outage)
        for each in local
        if (outage := node_status.latest_during(by_host[short(each.nodes[0])], each.start_time or 0, each.end_time))
    }


def _gpus(snapshot: Snapshot, wanted: list[str | None]) -> dict[str | None, dict[str, Any]]:
    """The last row about each GPU is kept for good, so only raw rows that are not rolled up yet need be read."""
    loose = [file for file in snapshot.manifest.loose if file.table != "gpu_info" or file.stage == "new"]
    indexes = [index for index in snapshot.manifest.indexes if index.table != "gpu_info"]
    pending = Snapshot(snapshot.folder, msgspec.structs.replace(snapshot.manifest, loose=loose, indexes=indexes))
    return {row.pop("gpu"): row for row in SqlReader(__package__, pending).rows("gpus", gpus=wanted)} if wanted else {}


def _pauses(snapshot: Snapshot, hangs: Sequence[Incident]) -> dict[str, PauseComparison]:
    if not hangs:
        return {}
    reader = SqlReader(__package__, snapshot, min(each.start_time or 0 for each in hangs) - PAUSES_WITHIN_S)
    rows = reader.rows("pauses", ids=[each.id for each in hangs], back_s=PAUSES_WITHIN_S)
    return {incident: PauseComparison(**row) for incident, [row] in _by_incident(rows).items()}


def _cost(jobs: Sequence[AffectedJob], prices: Mapping[str, float]) -> float | None:
    total = 0.0
    for job in jobs:
        names = [name for name in prices if name == "*" or _words(name) in _words(job.gpu_model or "")]
        if not names:
            return None
        total += job.lost_gpu_seconds / 3600 * prices[max(names, key=lambda name: (name != "*", len(name), name))]
    return round(total, 2) if jobs else None


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", " ", f" {name.lower()} ")
