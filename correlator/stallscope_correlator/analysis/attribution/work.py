"""How much work GPUs do. Utilisation is the last resort: it reads 100 % through congestion and hangs."""

import math
from typing import NamedTuple

from stallscope_correlator.analysis.attribution.signals import Signals

FULL_SM_ACTIVITY = 0.9
"""What well-fed training reaches; kernels never fill every SM all the time."""
TOP_SM_ACTIVITY = 0.95
"""What a GPU reaches that never waits."""


class Measure(NamedTuple):
    signal: str
    description: str
    least_normal: float
    """A job that is normally below this does its work elsewhere, so the measure says nothing about it."""
    trust: float


OWN_PROGRESS = Measure("throughput", "the job's own count", 1e-9, 1.0)
MEASURES = (
    Measure("tensor_work", "tensor activity times clock", 0.02, 1.0),
    Measure("sm_work", "SM activity times clock", 0.02, 0.95),
    Measure("power_work", "power above idle", 0.08, 0.8),
    Measure("busy", "utilisation", 0.02, 0.6),
)


def is_measured(signals: Signals[float]) -> bool:
    return any(not math.isnan(getattr(signals, measure.signal)) for measure in MEASURES)


def best_measure(signals: Signals[float], normal: Signals[float]) -> Measure | None:
    # A count that moves only now and then says nothing about one second.
    for measure in (OWN_PROGRESS, *MEASURES) if normal.reports_progress >= 0.6 else MEASURES:
        if getattr(normal, measure.signal) >= measure.least_normal and not math.isnan(getattr(signals, measure.signal)):
            return measure
    return None


def loss(signals: Signals[float], normal: Signals[float]) -> float:
    """The share of normal work that is missing. It is negative in a second that is better than normal."""
    if measure := best_measure(signals, normal):
        return float(1 - getattr(signals, measure.signal) / getattr(normal, measure.signal))
    return waiting(signals)


def waiting(signals: Signals[float]) -> float:
    """With no healthy past to compare with: the share of time in which the GPUs wait or are held back."""
    held_back = signals.thermal_slowdown > 0.5 or signals.power_brake > 0.5
    if (held_back or signals.limit_lag >= 0.05) and signals.busiest_excess > 0.1:
        return signals.busiest_excess / TOP_SM_ACTIVITY
    in_plain_sight = 1 - signals.busy * (signals.clock_share if held_back else 1)
    # GPUs that look busy may be spinning in a collective, which keeps few SMs active.
    spinning = 1 - signals.sm_active / FULL_SM_ACTIVITY
    shares = (spinning, in_plain_sight) if spinning > 0.95 else (in_plain_sight, spinning)
    return next((share for share in shares if share > 0.1), 0)


def is_computing(signals: Signals[float]) -> bool:
    """Real kernels run. A GPU that is busy all the time on a few SMs only waits for its peers."""
    return signals.sm_active >= 0.04 or (signals.busy >= 0.1 and not (signals.busy > 0.95 and signals.sm_active < 0.04))
