"""A scheduler that reports each job's start and end late. Its records go through the inbox, as an import's do."""

from dataclasses import replace

from stallscope_correlator.simulation.records import job_records
from stallscope_correlator.store import inbox, records
from tests.benchmarks._ingest import fleet

LATE_S = 30


class LateScheduler:
    def __init__(self, plan, folder, now):
        """The directory must hold the records of `store_known`, for the same time."""
        self._plan, self._folder, self._known_s = plan, folder, _known_s(plan, now)

    def report(self, now):
        """Returns when the correlator has stored the records."""
        since_s, self._known_s = self._known_s, _known_s(self._plan, now)
        if news := list(job_records(self._plan, self._known_s, since_s)):
            with inbox.recording(self._folder) as put:
                for kind in dict.fromkeys(map(type, news)):
                    put(kind, records.as_frame(kind, [each for each in news if type(each) is kind]))


def store_known(plan, folder, now):
    fleet.store_records(folder, replace(plan, duration_s=_known_s(plan, now)))


def _known_s(plan, now):
    return max(int(now) - plan.began - LATE_S, 0)
