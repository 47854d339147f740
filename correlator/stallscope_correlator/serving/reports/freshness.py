"""Says how old the results are when the correlator has stopped, or has fallen behind."""

from stallscope_correlator.incidents.alerts.wording import clock, duration
from stallscope_correlator.store.manifest import Manifest

STALE_AFTER_S = 120


def warning(manifest: Manifest, now: float) -> str | None:
    """None for current results, and for those of a replay or an import, which no correlator keeps up to date."""
    had_agents = manifest.stored_segment > 0  # Only a running correlator has a write-ahead log.
    if not (had_agents and (until := manifest.analysed_until)) or now - until <= STALE_AFTER_S:
        return None
    return (
        f"These results end at {clock(until)}, {duration(int(now - until))} ago. "
        "The correlator has stopped, is behind, or gets no data."
    )
