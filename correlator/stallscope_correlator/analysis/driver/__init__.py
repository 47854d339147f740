"""Keeps the stored results in step with the stored rows, by taking `step.advance` over them.

`live.py` works on the newest minutes, and `rerun.py` on older ones that late rows or `stallscope reanalyse` reach.
"""

from collections.abc import Callable

from stallscope_correlator.analysis.driver.live import LiveAnalysis
from stallscope_correlator.analysis.driver.rerun import Rerunner
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.store.writer import Store


def analyse_all(
    store: Store,
    startup_grace_s: int,
    until: int | None = None,
    shards: Shards | None = None,
    after_step: Callable[[], object] = lambda: None,
) -> None:
    """Bring all results up to date at once, where no correlator is running."""
    rerunner = Rerunner(store, startup_grace_s, shards)
    while store.manifest.reruns:
        rerunner.step()
        after_step()
    LiveAnalysis(store, startup_grace_s).update(store.manifest.newest if until is None else until)
