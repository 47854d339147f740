"""Makes room for new results where there is no state to go on from, as after an upgrade to new rules."""

import polars as pl
from polars import col

from stallscope_correlator.analysis.driver import results
from stallscope_correlator.analysis.driver.saved_states import Start
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import TIME
from stallscope_correlator.store.writer import Change


def cut_results(change: Change, start: Start) -> None:
    """Remove what lies after the start. Of a stall that began before the warm-up, that earlier part is kept."""
    warm_up = pl.lit(start.state.until * 10**6).cast(TIME)
    spans_the_cut = (col("start_time") < warm_up) & (col("end_time").dt.epoch("s") > start.since) & (col("settled") > 0)
    stalls = [
        change.scan(file).filter(spans_the_cut).collect() for file in change.snapshot().files("stalls", start.since + 1)
    ]
    results.remove_provisional(change)
    results.replace(change, start.since, FOREVER, None, {})
    change.manifest.states = {until: path for until, path in change.manifest.states.items() if until < start.since}
    kept_share = (warm_up - col("start_time")) / (col("end_time") - col("start_time"))
    for rows in stalls:
        cut = {"lost_gpu_seconds": col("lost_gpu_seconds") * kept_share, "end_time": warm_up}
        change.add_rows("stalls", rows.with_columns(**cut, ongoing=False, settled=pl.lit(start.since, pl.Int64)))
