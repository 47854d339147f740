"""Loads an incident with its jobs, culprit, cost and advice. The message, the pages and the JSON use this."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import advice, links, wording
from stallscope_correlator.incidents.alerts.advice import Advice, Culprit
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot

PAUSES_WITHIN_S = 7 * 86_400


class AffectedJob(msgspec.Struct, frozen=True, kw_only=True):
    """A job that lost time. Its name is its user's own text."""

    cluster: str | None
    job: str
    attempt: int | None
    shown_as: str | None = None
    name: str | None = None
    owner: str | None = None
    team: str | None = None
    gpu_model: str | None = None
    gpus: int
    lost_gpu_seconds: float
    first_time: int
    last_time: int


class EarlierIncident(msgspec.Struct, frozen=True):
    id: str
    cause: str
    start_time: int


class PauseComparison(msgspec.Struct, frozen=True, kw_only=True):
    """A job's hang, against its earlier checkpoints."""

    hung_s: int
    checkpoints: int
    usual_s: int | None
    longest_s: int | None


class IncidentDetails(msgspec.Struct, frozen=True, kw_only=True):
    incident: Incident
    headline: str
    """What stalled, how many GPUs, since when, and whether it goes on."""
    simulated: bool
    culprit: Culprit | None
    jobs: list[AffectedJob]
    pauses: PauseComparison | None = None
    """Of the first job, if it hangs."""
    cost: float | None
    """None unless every job's GPUs have a price."""
    currency: str
    earlier: list[EarlierIncident]
    """On the same part, the latest first."""
    advice: Advice
    runbook: str
    """Its name. `runbooks.text` gives its Markdown."""
    links: dict[str, str]
    """Those of `dashboard`, `incident` and `runbook` whose URL is configured."""


def load(snapshot: Snapshot, incident_id: str, settings: CorrelatorSettings) -> IncidentDetails | None:
    return load_all(snapshot, [incident_id], settings).get(incident_id)


def load_all(snapshot: Snapshot, ids: list[str], settings: CorrelatorSettings) -> dict[str, IncidentDetails]:
    rows = SqlReader(__package__, snapshot).rows("incidents", ids=ids) if ids else []
    return {each.incident.id: each for each in describe(snapshot, [Incident(**row) for row in rows], settings)}


def describe(snapshot: Snapshot, incidents: Sequence[Incident], settings: CorrelatorSettings) -> list[IncidentDetails]:
    """Describing many is hardly slower than one. `records.lasting(snapshot, Incident)` gives those that are open."""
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

    def details_of(incident: Incident) -> IncidentDetails:
        jobs = [AffectedJob(**row) for row in jobs_by_incident[incident.id]]
        culprit = advice.culprit(incident, listed, gpus.get(incident.part, {}))
        job = jobs[0].job if jobs else None
        last_stalled = max((each.last_time for each in jobs), default=None)
        return IncidentDetails(
            incident=incident,
            headline=wording.headline(incident, job and (jobs[0].shown_as or job), last_stalled),
            simulated=incident.cluster == SIMULATED,
            culprit=culprit,
            jobs=jobs,
            pauses=pauses.get(incident.id),
            cost=_cost(jobs, settings.reports.prices),
            currency=settings.reports.currency,
            earlier=[EarlierIncident(**row) for row in earlier[incident.id]],
            advice=advice.advise(incident, culprit, job),
            runbook=incident.cause,
            links=links.of(incident, job, settings.alerts),
        )

    return [details_of(each) for each in incidents]


def _by_incident(rows: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("incident")].append(row)
    return grouped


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
