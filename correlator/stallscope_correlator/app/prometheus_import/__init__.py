"""Imports history from Prometheus, whether or not a correlator is running: fetches its rows, and analyses them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stallscope_collector.clock import DAY
from stallscope_correlator.analysis.driver.imported import analyse_day
from stallscope_correlator.inputs.prometheus import earlier_imports
from stallscope_correlator.store import inbox
from stallscope_correlator.store.database import Snapshot


def analyse(folder: Path, days: Sequence[int], startup_grace_s: int, watch: Callable[[float], object] = float) -> None:
    """Replace each day's results where they differ. `watch` is told how many days are done."""
    for number, day in enumerate(days):
        if rows := earlier_imports.missing_rows(Snapshot.of(folder), day):
            inbox.submit_import(folder, rows)

        def reached(second: int, number: int = number, day: int = day) -> None:
            watch(number + max(second - day, 0) / DAY)

        inbox.submit_import(folder, analyse_day(lambda: Snapshot.of(folder), day, startup_grace_s, reached))
