"""An incident with the symptoms that belong to it, and the input of one step."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec

from stallscope_correlator.common.records.incidents import Incident, IncidentJob, Notification
from stallscope_correlator.incidents.suppression import Suppressions
from stallscope_correlator.incidents.symptom import Recovery, Symptom

CYCLE_S = 5
WINDOW_S = 600
"""A symptom that ended longer ago is not looked at again."""


class TrackedIncident(msgspec.Struct, frozen=True):
    """An ended incident is kept while its symptoms are in the window. Otherwise they would open a new one."""

    incident: Incident
    symptoms: list[Symptom] = []
    jobs: list[IncidentJob] = []
    firing: list[Notification] = []
    """One for each severity at which it has been sent, and not resolved."""

    @property
    def is_open(self) -> bool:
        return self.incident.end_time is None

    @property
    def last_stalled(self) -> int:
        return max((each.last_time for each in self.jobs), default=0)

    def remaining_risks(self, recovery_s: int, now: int) -> list[Symptom]:
        """The risks and silences that have outlived its stalls. There are none until it has had stalls."""
        stalls = holding_open([each for each in self.symptoms if each.source == "stall"])
        is_over = all(each.is_over(now) for each in stalls) if stalls else 0 < self.last_stalled <= now - recovery_s
        return [each for each in self.symptoms if is_over and each.source != "stall" and not each.is_over(now)]


def holding_open(symptoms: list[Symptom]) -> list[Symptom]:
    """The symptoms that keep an incident open. A job that still hangs after the fault is gone does not."""
    return [each for each in symptoms if each.is_infrastructure] or symptoms


def latest(notifications: Iterable[Notification]) -> list[Notification]:
    """The last notification of each alert. An alert may resolve, and fire again, while its incident stays open."""
    in_order = sorted(notifications, key=lambda each: (each.start_time, each.status))
    return list({(each.incident, each.severity): each for each in in_order}.values())


class Observation(NamedTuple):
    since: int
    symptoms: list[Symptom]
    """All symptoms that lasted beyond `since`, with their current values."""
    recoveries: Mapping[tuple[str, int], Recovery] = {}
    """For earlier stalls, by their job and end."""
    suppressions: Suppressions = Suppressions()
    closed: Collection[str] = ()
    """The incidents that someone has closed by hand."""
