"""Stores a whole simulated run in a data directory."""

from stallscope_correlator.simulation import output


def write_run(store, plan):
    """It is then ready to be analysed."""
    with store.change() as change:
        output.store_records(change, [plan])
        for frames in output.telemetry(plan):
            output.store_frames(change, [frames])
