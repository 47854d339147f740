"""A fault that comes on top of a stall. It is a stall of its own, charged only with what it adds."""

import msgspec
from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.diagnosis import Verdict
from stallscope_correlator.analysis.attribution.signals import Moment
from stallscope_correlator.analysis.attribution.stall import Stall

LEAST_ADDED = 0.07
LEAST_SIGNS_S = 8
"""Where one fault merely follows another, both show for nearly this long."""
EVIDENT_S = 8
INQUIRY_S = 20


class SecondFault(msgspec.Struct):
    level: float | None = None
    """What the first fault costs alone."""
    signs_s: int = 0
    """For how long another cause has shown, with a loss above that level."""
    stall: Stall | None = None

    def in_order(self, verdict: Verdict, first_cause: str, loss: float) -> Verdict:
        """The first fault keeps the lead while it lasts, even over a second with more direct evidence."""
        adds = self.level is not None and loss - self.level >= LEAST_ADDED
        if adds and verdict.rival and verdict.rival.cause == first_cause:
            return replace(verdict, finding=verdict.rival, rival=verdict.finding)
        return verdict

    def observe(self, latest: list[Moment], losses: list[float], verdict: Verdict) -> Stall | None:
        """Take the newest of a stall's latest seconds, and their verdict. Return the second stall once it is over."""
        loss, now = sum(losses) / len(losses), latest[-1].t + 1
        added = 0 if self.level is None else loss - self.level
        if not (verdict.rival and added >= LEAST_ADDED / (2 if self.stall else 1)):
            self.level = loss if self.level is None else self.level + (loss - self.level) / 10
            return self.end()
        self.signs_s += 1
        if self.signs_s < LEAST_SIGNS_S:
            return None
        if not self.stall:
            self.stall = Stall(latest[0].t, latest[0].t, now, replace(verdict, finding=verdict.rival), added)
        stall = self.stall
        for moment in (each for each in latest if each.t >= stall.end):
            moment.second_cause, moment.second_lost = stall.verdict.cause, min(1, added)
            stall.count(moment, moment.second_lost)
        stall.end = now
        if now >= max(stall.start + EVIDENT_S, stall.asked_until + INQUIRY_S):
            stall.ask()
        return None

    def end(self) -> Stall | None:
        stall, self.stall, self.signs_s = self.stall, None, 0
        if stall and not stall.asked_until:
            stall.ask()
        return stall
