"""An exporter's GPU readings describe its last period. This delays a job's other signals to describe the same time."""

import numpy as np

from stallscope_correlator.analysis.signals.arrays import Floats, measured, moving_max
from stallscope_correlator.analysis.signals.catalogue import GROUPS, INDEX, Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.gpu import GPU

STALE_S = 3
"""GPU readings that are older come from an exporter's cache."""
LONGEST_PERIOD_S = 60
USUAL_REFRESH_S = 30
"""dcgm-exporter's default. A scrape does not show how old its values are, so they are taken to be no fresher."""
MIXED_READINGS = 2.5
"""Each node is scraped at another moment. For so many readings after any change of a job, its nodes may disagree."""
PATTERN_READINGS = 4.2
"""A pattern must outlast the mixed readings at both ends of a pause, such as a checkpoint."""

_FRESH = np.array([INDEX[name] for group in GROUPS if group is not GPU for name in group.signals])


def reading_s(signals: Signals) -> Floats:
    """For how long one scraped reading is repeated. Its blocks are then one piece of evidence. 0 with an agent."""
    return np.where(signals.scrape_s > 0, np.maximum(signals.scrape_s, USUAL_REFRESH_S), 0)


def align(signals: Signals) -> None:
    """Afterwards `reading_age_s` is the exporter's period."""
    age_s = signals.reading_age_s.copy()
    signals.reading_age_s[:] = period_s = moving_max(age_s, LONGEST_PERIOD_S // BLOCK_S)
    # A job's own count of progress is as fresh as its hosts' signals.
    is_scraped = signals.scrape_s > 0
    # Scraped signals of the host are means already, and nearly as late as those of the GPUs.
    period_s = signals.reading_age_s[:] = np.where(is_scraped, reading_s(signals), period_s)
    age_s[is_scraped] = 0
    is_stale = (period_s > STALE_S) & measured(age_s) & ~measured(signals.throughput)
    if not (jobs := np.flatnonzero(is_stale.any(1))).size:
        return
    blocks = np.arange(age_s.shape[1])
    end = (blocks + is_scraped[jobs] - np.nan_to_num(age_s[jobs]) // BLOCK_S).clip(1).astype(int)
    first = (end - np.nan_to_num(period_s[jobs]) // BLOCK_S - 1).clip(0).astype(int)
    values = signals.values[np.ix_(_FRESH, jobs)]
    totals = np.zeros((2, *values.shape[:2], len(blocks) + 1))
    totals[..., 1:] = np.stack([np.nan_to_num(values), measured(values)]).cumsum(-1)
    sums, counts = np.take_along_axis(totals, end[None, None], -1) - np.take_along_axis(totals, first[None, None], -1)
    signals.values[np.ix_(_FRESH, jobs)] = np.where(is_stale[jobs], sums / counts, values)
