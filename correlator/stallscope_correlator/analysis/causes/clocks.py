"""A GPU's clock is held down by heat, the power brake or a low setting. The power cap at full load is normal."""

import numpy as np

from stallscope_correlator.analysis.causes.comparison import Comparison
from stallscope_correlator.analysis.causes.rule import TWO_BLOCKS_S, Rule, Search, Tier
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.signals.gpu import LOWERED_LIMIT

LEAST_SLOWDOWN = 0.05
"""A governed clock wanders by this much from one reading to the next."""
UNEXPLAINED_FALL = 0.85
"""The power cap alone moves a busy GPU's clock by less than this from its normal."""
FLAGGED = 0.3
"""A throttled GPU reports its reason for at least this share of a block. It goes on and off at the limit."""
COOLING, SUPPLIES = ("rack", "cooling_loop"), ("rack", "feed")


def _cost(signals: Signals) -> Floats:
    """What the slow GPUs lose themselves, and the time for which the others wait for them."""
    own = signals.held_computing * signals.slowdown
    waiting = otherwise(signals.activity_gap, signals.slowdown * (signals.gpus > 1))
    return np.minimum(signals.slowdown, own + waiting)


def _held_down(cause: str, summary: str, flag: str, shared: tuple[str, ...], *evidence: str) -> Rule:
    return Rule(
        cause,
        Tier.DEVICE,
        summary,
        lambda signals: signals.slowdown * (getattr(signals, flag) > FLAGGED),
        rise=LEAST_SLOWDOWN,
        level=LEAST_SLOWDOWN,
        measures_time=True,
        cost=_cost,
        # A setting is a defect only where the fleet's other GPUs do not have it.
        is_defect=flag in ("hot", "braked"),
        evidence=(flag, *evidence, "clock"),
        search=Search(flag, shared),
    )


REPORTED = (
    _held_down("thermal", "{part} is slowed by heat", "hot", COOLING, "temperature"),
    _held_down("power", "{part} is slowed by the power brake", "braked", SUPPLIES),
    _held_down("power", "{part} has a lowered power limit", "limited", SUPPLIES, "power_limit"),
    _held_down("power", "{part} has its clock set low", "clock_set", SUPPLIES),
)


def _fallen(cause: str, tier: Tier, summary: str, *, has_temperature: bool) -> Rule:
    def is_unreported(job: Comparison) -> Mask:
        fits = job.now.hot == 0 if has_temperature else ~measured(job.now.hot)
        # GPUs that are starved may lower their clocks too. A slowed one is as busy as ever, while its peers wait.
        is_busy = ~job.starved | job.held("most_computing")
        at_full_load = job.now.power >= LOWERED_LIMIT * job.now.rated_w
        return np.asarray(~measured(job.now.reasons_read) & fits & job.fell("clock") & is_busy & ~at_full_load)

    return Rule(
        cause,
        tier,
        summary,
        lambda signals: 1 / signals.clock,
        rise=0,
        growth=1 / UNEXPLAINED_FALL,
        when=is_unreported,
        shortest_s=TWO_BLOCKS_S,
        evidence=("clock", "temperature"),
        search=Search("clock", SUPPLIES, scale=np.reciprocal),
    )


# Where the driver's reasons are not read: what takes a busy GPU's clock, if heat does not, is power.
INFERRED = (
    _fallen("power", Tier.PATTERN, "{part} is slowed, and not by heat", has_temperature=True),
    _fallen("unknown", Tier.NONE, "{part} has a low clock, and the reason was not measured", has_temperature=False),
)
