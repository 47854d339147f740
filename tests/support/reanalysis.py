"""Comparing results, and workers that say what they were given."""

import pickle

from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.store.housekeeping.result_roll_ups import fold
from stallscope_correlator.store.housekeeping.workers import LocalWorkers
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store

# How finely a stored fold is split depends on the steps that analysis took, so they are summed.
RESULTS = {
    **{view: f"FROM {view}" for view in ("stalls", "ledger", "timeline", "job_gpus")},
    "hours": "SELECT time, job, node, state, sum(gpu_ms) FROM ledger_hours GROUP BY ALL",
    "minutes": "SELECT time, job, state, sum(seconds) FROM timeline_minutes GROUP BY ALL",
}


def results(folder, queries=RESULTS):
    with open_views(folder) as views:
        return {name: views.sql(f"{query} ORDER BY ALL").fetchall() for name, query in queries.items()}


def analyse(folder, startup_grace_s=600, pauses=()):
    """As a correlator would. It saves a state at least at each pause."""
    with open_store(folder) as store:
        for until in *pauses, max(store.manifest.latest.values()):
            analyse_all(store, startup_grace_s, until)
        fold(store)


class Counted(LocalWorkers):
    """With several slots, it is handed pieces that rest on guesses."""

    def __init__(self, slots=1):
        self.tasks = 0
        self._slots = slots

    def submit(self, task):
        self.tasks += 1
        return super().submit(pickle.loads(pickle.dumps(task)))

    def slots(self):
        return self._slots
