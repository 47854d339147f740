"""The structure that holds all that is said about an incident. Its JSON is public."""

import msgspec

from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.responses import IncidentNote
from stallscope_correlator.incidents.alerts.advice import Advice, Culprit
from stallscope_correlator.incidents.node_status import Outage


class NamedJob(msgspec.Struct, frozen=True, kw_only=True):
    """Its name is its user's own text."""

    cluster: str | None
    job: str
    attempt: int | None
    shown_as: str | None = None
    name: str | None = None
    owner: str | None = None
    team: str | None = None


class AffectedJob(NamedJob, frozen=True, kw_only=True):
    gpu_model: str | None = None
    gpus: int
    lost_gpu_seconds: float
    stalled_seconds: int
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
    outage: Outage | None = None
    """Of the culprit's node, if it was taken out of service during the incident."""
    jobs: list[AffectedJob]
    aggressor: NamedJob | None = None
    pauses: PauseComparison | None = None
    """Of the first job, if it hangs."""
    cost: float | None
    """None unless every job's GPUs have a price."""
    currency: str
    earlier: list[EarlierIncident]
    """On the same part, the latest first."""
    notes: list[IncidentNote] = []
    """The oldest first."""
    advice: Advice
    runbook: str
    """Its name. `runbooks.text` gives its Markdown."""
    links: dict[str, str]
    """Those of `dashboard`, `incident` and `runbook` whose URL is configured."""

    def last_note(self, *kinds: str) -> IncidentNote | None:
        return next((each for each in reversed(self.notes) if each.kind in kinds), None)
