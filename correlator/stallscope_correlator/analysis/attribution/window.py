"""Some slow seconds of one job, set against its normal. This is all that a cause gets to see."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from msgspec.structs import astuple

from stallscope_correlator.analysis.attribution import work
from stallscope_correlator.analysis.attribution.baseline import Baseline
from stallscope_correlator.analysis.attribution.causes import Finding
from stallscope_correlator.analysis.attribution.signals import STALE_S, UNMEASURED, Moment, Signals, mean_of

STEADY_FLOW_MIB = 1
"""Below this rate, reads or traffic are housekeeping and say nothing about a job's progress."""
STEADY_FLOW_SEGMENTS = 700
STOPPED = 0.95
"""The loss from which a second counts as a stop."""
MOSTLY = 0.6
LONG_STEP_SWING = 0.35
LINK_EFFICIENCY, BUSY_LINK = 0.9, 0.1


class Reading(NamedTuple):
    now: float
    normal: float

    @property
    def measured(self) -> bool:
        return not math.isnan(self.now)

    @property
    def rise(self) -> float:
        """How far a sign of waiting is above normal. With no normal, all of it counts."""
        return self.now - self.usual

    @property
    def usual(self) -> float:
        return 0 if math.isnan(self.normal) else self.normal

    @property
    def ratio(self) -> float:
        return self.now / self.normal if self.normal > 0 else math.nan

    def per(self, whole: "Reading") -> "Reading":
        return Reading(*(part / each if each > 0 else math.nan for part, each in zip(self, whole, strict=True)))

    def describe(self, subject: str, style: str) -> list[str]:
        """One line of evidence, if there is a reading. `style` is a format, such as `{:.0%}`."""
        against = "" if math.isnan(self.normal) else f" (normal {style.format(self.normal)})"
        return [f"{subject}: {style.format(self.now)}{against}"] if self.measured else []


class Window:
    def __init__(self, moments: Sequence[Moment], baseline: Baseline, so_far: Finding | None = None) -> None:
        now, normal = mean_of(moment.signals for moment in moments), baseline.normal or UNMEASURED
        losses = [baseline.loss(moment.signals) for moment in moments]
        self._moments = moments
        self.gpus = moments[-1].gpus
        self.signals: Signals[Reading] = Signals(*map(Reading, astuple(now), astuple(normal)))
        self.measure = work.best_measure(now, normal)
        self.has_past = self.measure is not None
        self.loss = fmean(losses)
        # The first second of a stop is only partly lost, and power lags by another.
        self.stopped = sum(loss >= STOPPED for loss in losses) >= max(1, len(losses) - max(1, len(losses) // 5))
        self.usual_dip, self.noise = baseline.usual_dip, baseline.noise
        self.checkpoint_mib = Reading(now.written_mib, baseline.checkpoint_mib)
        self.in_long_steps = max(losses) - min(losses) >= LONG_STEP_SWING
        self.so_far, self.ongoing = so_far, so_far.cause if so_far else None
        """What the stall has been put down to until now."""

    def explains(self, waiting: Reading) -> bool:
        """The rise in a share of time spent waiting is in proportion to the loss."""
        return waiting.rise >= (max(0.05, 0.25 * self.loss) if self.has_past else max(0.25, 0.5 * self.loss))

    def fell(self, level: Reading) -> bool:
        """The level has fallen along with the work."""
        return level.ratio <= 1 - 0.3 * self.loss

    def held(self, level: Reading) -> bool:
        """The level has not fallen along with the work. Neither this nor `fell` holds for what is not measured."""
        return level.ratio > 1 - 0.3 * self.loss

    @property
    def starved(self) -> bool:
        """Some GPU has nothing to run, as opposed to running slowly or spinning in a collective."""
        busy = self.signals.least_busy
        return not self.held(busy) if self.has_past else 1 - busy.now >= 0.5 * self.loss

    @property
    def fed(self) -> bool:
        """The job takes in data as fast as ever, so nothing on the way in has become slower."""
        reads = self.signals.read_call_mib
        return reads.normal >= STEADY_FLOW_MIB and self.held(reads) and not self.stopped

    @property
    def clock_fell(self) -> bool:
        clock = self.signals.clock_mhz
        if not self.has_past:
            return self.signals.clock_share.now < 0.8 or self.signals.clock_lag.now >= 0.05
        # A second fault adds to the loss, and not to the fall.
        return self.fell(clock) or (self.ongoing in ("thermal", "power") and clock.ratio <= 0.92)

    @property
    def uses_rdma(self) -> bool:
        """The job's collectives travel by RDMA, so the node's TCP is somebody else's business."""
        return self._usual(self.signals.rdma_mib) >= STEADY_FLOW_MIB

    @property
    def uses_network(self) -> bool:
        if self.traffic.measured:
            return self._usual(self.traffic) >= STEADY_FLOW_MIB
        return self._usual(self.signals.segments_out) >= STEADY_FLOW_SEGMENTS

    @property
    def traffic(self) -> Reading:
        return self.signals.rdma_mib if self.uses_rdma else self.signals.sent_mib

    @property
    def has_peers(self) -> bool:
        local = (self.signals.nvlink_mib, self.signals.loopback_mib)
        return self.uses_network or any(flow.normal >= STEADY_FLOW_MIB for flow in local)

    @property
    def all_in_sight(self) -> bool:
        """By its scheduler's count, the job has no GPU that is not measured."""
        return self.signals.coverage.now >= 0.9

    @property
    def is_stale(self) -> bool:
        """Each GPU reading is the mean of many seconds, in which a short stop looks like a slow stretch."""
        return self.signals.gpu_age_s.now > STALE_S

    @property
    def slow_clock_costs(self) -> float:
        """By peers: the slowest GPU sets the pace, and the others wait for as long as it is the busier."""
        excess = self.signals.busiest_excess
        return excess.now / work.TOP_SM_ACTIVITY if excess.measured else self.signals.clock_lag.now

    @property
    def skew_gap(self) -> float:
        """How far apart equal GPUs can seem: in long steps, nodes that sample a second apart see other phases."""
        activity = self._measured("sm_active")
        return (max(activity) - min(activity)) / 5 if activity and self.signals.nodes.now > 1 else 0

    def slow_link_costs(self, lag: Reading, load: Reading) -> float:
        """By peers: the time that a sound link would save, if the GPUs do wait that long."""
        waiting = 1 - self.signals.sm_active.now / work.FULL_SM_ACTIVITY
        return min(lag.now * load.now / LINK_EFFICIENCY, waiting) if load.now >= BUSY_LINK else 0

    def place(self, name: str, at_least: float = 0) -> str | None:
        """The most frequent value of one of the `Places`, if it has that share of the seconds."""
        seen = Counter(filter(None, (getattr(moment.places, name) for moment in self._moments)))
        return next((str(place) for place, n in seen.most_common(1) if n >= at_least * len(self._moments)), None)

    def leader(self, name: str, lead: str) -> tuple[str | None, Reading]:
        """The place that leads in most seconds, and its mean lead, which is none while another is ahead."""
        place = self.place(name)
        known = [each for each in self._moments if not math.isnan(getattr(each.signals, lead))]
        own = [getattr(each.signals, lead) for each in known if getattr(each.places, name) == place]
        share = len(own) / len(known) if 2 * len(known) >= len(self._moments) else math.nan
        return place if share >= MOSTLY else None, Reading(
            share * median(own or [0]), getattr(self.signals, lead).normal
        )

    def while_measured(self, signal: str) -> Reading:
        return Reading(fmean(self._measured(signal) or [math.nan]), getattr(self.signals, signal).normal)

    def _measured(self, signal: str) -> list[float]:
        return [value for moment in self._moments if not math.isnan(value := getattr(moment.signals, signal))]

    def _usual(self, flow: Reading) -> float:
        return flow.normal if self.has_past else flow.now
