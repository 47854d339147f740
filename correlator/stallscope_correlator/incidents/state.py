"""The saved state of incident tracking, and how it is published as records."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.records.incidents import Incident, IncidentJob, Notification
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import TrackedIncident, latest
from stallscope_correlator.store import records, state_files
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import Change

NAME = "incidents.state"


class IncidentState(state_files.StateFile, frozen=True):
    until: int = 0
    incidents: list[TrackedIncident] = msgspec.field(default_factory=list, name="cases")
    unpublished: list[TrackedIncident] = msgspec.field(default_factory=list)
    unsent: list[Notification] = msgspec.field(default_factory=list)
    """These two are saved before they are stored as records, so that no id or notification is made twice."""
    listened_from: int | None = None


def read(snapshot: Snapshot) -> IncidentState:
    if found := state_files.read(snapshot.folder / NAME, IncidentState, "going on from the incidents that are stored"):
        return found
    return IncidentState(incidents=[_restored(snapshot, each) for each in records.active(snapshot, Incident)])


def _restored(snapshot: Snapshot, incident: Incident) -> TrackedIncident:
    """Rebuilt from its records. A risk opens a new incident, which merges into this one because they share a part."""
    jobs = records.active(snapshot, IncidentJob, incident=incident.id)
    stalls = [
        Symptom(
            source="stall",
            subject=job.job,
            cluster=job.cluster,
            attempt=job.attempt,
            cause=incident.cause,
            start=job.first_time,
            end=job.last_time,
            ongoing=False,
            summary=incident.summary,
            gpus=job.gpus,
            lost_gpu_s=job.lost_gpu_seconds,
            part=Part(incident.part_kind, incident.part) if incident.part_kind and incident.part else None,
        )
        for job in jobs
        if job.gpus
    ]
    sent = records.active(snapshot, Notification, (incident.start_time or 0) - 1, incident=incident.id)
    return TrackedIncident(incident, stalls, jobs, [each for each in latest(sent) if each.status == "firing"])


def write(folder: Path, state: IncidentState) -> None:
    state_files.write(folder / NAME, state)


def publish(change: Change, incidents: Iterable[TrackedIncident], notifications: list[Notification]) -> None:
    """It is idempotent."""
    listed = list(incidents)
    if listed:
        records.put(change, Incident, [tracked.incident for tracked in listed])
    if jobs := [job for tracked in listed for job in tracked.jobs]:
        records.put(change, IncidentJob, jobs)
    if notifications:
        records.put(change, Notification, notifications)
