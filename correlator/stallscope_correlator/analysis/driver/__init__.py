"""Keeps the stored results in step with the stored rows, by taking `step.advance` over them.

`live.py` works on the newest minutes, and `rerun.py` on older ones that late rows or `stallscope reanalyse` reach.
"""

from stallscope_correlator.analysis.driver.live import LiveAnalysis
from stallscope_correlator.analysis.driver.rerun import Rerunner
from stallscope_correlator.store.writer import Store


def analyse_all(store: Store, startup_grace_s: int, until: int | None = None) -> None:
    """Bring all results up to date at once, where no correlator is running."""
    until = store.manifest.newest if until is None else until
    LiveAnalysis(store, startup_grace_s).update(until)
    if store.manifest.reruns:
        rerunner = Rerunner(store, startup_grace_s)
        while rerunner.step():
            pass
        LiveAnalysis(store, startup_grace_s).update(until)
