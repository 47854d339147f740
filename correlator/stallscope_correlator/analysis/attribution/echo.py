"""An exporter's GPU readings tell of its last period. The hosts' signals are held back to tell of the same seconds."""

import math
from collections import Counter

import msgspec
from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.signals import HOST_PLACES, HOST_SIGNALS, STALE_S, Moment, mean_of

LONGEST_PERIOD_S = 75


class Echo(msgspec.Struct):
    heard: list[Moment] = []
    """The seconds as they came, for as long as GPU readings have an age."""

    def aligned(self, moment: Moment) -> Moment:
        now = moment.signals
        if not (self.heard or now.gpu_age_s > 0):
            return moment
        self.heard = [*(each for each in self.heard if each.t >= moment.t - 2 * LONGEST_PERIOD_S), replace(moment)]
        oldest_s = max(each.signals.gpu_age_s for each in self.heard)
        if not oldest_s:
            self.heard = []
        # A job's own count of progress is as fresh as its hosts' signals.
        if oldest_s <= STALE_S or not math.isnan(now.reports_progress):
            return moment
        ended = moment.t - now.mean_gpu_age_s
        period = [each for each in self.heard if ended - oldest_s - 1 <= each.t < ended] or self.heard
        mean = mean_of(each.signals for each in period)
        signals = replace(now, gpu_age_s=oldest_s, **{name: getattr(mean, name) for name in HOST_SIGNALS})
        places = replace(moment.places, **{name: _commonest(period, name) for name in HOST_PLACES})
        # A fault is known at once, and must still stand when its cost has shown.
        faults = (each for each in self.heard if each.t >= period[0].t and each.signals.hardware_event > 0)
        if fault := next(faults, None):
            signals.hardware_event, places.event, places.event_place = 1, fault.places.event, fault.places.event_place
        return replace(moment, signals=signals, places=places)


def _commonest(moments: list[Moment], place: str) -> str | None:
    seen = Counter(filter(None, (getattr(moment.places, place) for moment in moments)))
    return next((name for name, _ in seen.most_common(1)), None)
