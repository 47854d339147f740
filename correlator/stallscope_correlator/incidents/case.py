"""An incident while it is followed, and what one step is shown."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from stallscope_correlator.incidents.excuses import Excuses
from stallscope_correlator.incidents.symptom import Relief, Symptom
from stallscope_correlator.records.incidents import Incident, IncidentJob, Notification

WINDOW_S = 600
"""A symptom that ended longer ago is not looked at again."""


class Case(msgspec.Struct, frozen=True):
    """One that has ended is kept while its symptoms can be seen, or they would open another."""

    incident: Incident
    symptoms: list[Symptom] = []
    jobs: list[IncidentJob] = []
    firing: list[Notification] = []
    """One for each severity at which it has been sent."""

    @property
    def is_open(self) -> bool:
        return self.incident.end_time is None


class Sight(NamedTuple):
    since: int
    symptoms: list[Symptom]
    """All that lasted beyond `since`, as they now stand."""
    reliefs: Mapping[tuple[str, int], Relief] = {}
    """For earlier stalls, by their job and end."""
    excuses: Excuses = Excuses()
    closed: Collection[str] = ()
    """The incidents that someone has closed by hand."""
