"""Faults that a job's own past cannot show, because they were there first or crept in. Its GPUs' peers can."""

import msgspec

from stallscope_correlator.analysis.attribution.baseline import BLOCK_S, Baseline
from stallscope_correlator.analysis.attribution.diagnosis import diagnose_standing
from stallscope_correlator.analysis.attribution.signals import Moment
from stallscope_correlator.analysis.attribution.stall import Stall
from stallscope_correlator.analysis.attribution.window import Window

EVIDENT_S = 15
LEAST_LOSS, LEAST_LASTING_LOSS = 0.10, 0.06
LEAST_DIFFERENCE = 0.05
INQUIRY_S = 60


class Standing(msgspec.Struct):
    """Such a stall gives way to any other while that lasts, so the two may overlap but book no second twice."""

    stalls: list[Stall] = []
    """Those with seconds that are not yet settled."""
    lasts: bool = False
    """Whether the last of them goes on."""

    def observe(self, calm: list[Moment]) -> None:
        """`calm` has the latest seconds in which the job was at its own normal."""
        now = calm[-1].t + 1
        if now % BLOCK_S or len(calm) < EVIDENT_S:
            return
        moments = calm[-EVIDENT_S:]
        verdict = (
            diagnose_standing(Window(moments, Baseline()))
            if self.lasts or (_differs(moments[:3]) and _differs(moments[-3:]))
            else None
        )
        same = bool(verdict and self.lasts and verdict.cause == self.stalls[-1].verdict.cause)
        self.lasts = bool(verdict and verdict.finding.loss >= (LEAST_LASTING_LOSS if same else LEAST_LOSS))
        if not (verdict and self.lasts):
            return
        if not same:
            start = max([moments[0].t, *(stall.end for stall in self.stalls)])
            self.stalls.append(
                Stall(start, now, max(now, start + verdict.finding.shortest_s), verdict, verdict.finding.loss)
            )
        stall = self.stalls[-1]
        stall.end = now
        for moment in moments:
            if moment.t >= stall.start and not moment.standing_loss:
                moment.standing_loss = verdict.finding.loss
        if now >= stall.asked_until + INQUIRY_S:
            stall.ask()

    def give_way(self, to: Stall) -> None:
        """The first seconds of a stall can look like a fault that was always there."""
        if self.stalls and not (last := self.stalls[-1]).booked_s and to.start - last.start < EVIDENT_S:
            self.stalls, self.lasts = self.stalls[:-1], False
            if last.verdict.cause == to.verdict.cause:
                to.detected = min(to.detected, last.detected)

    def settle(self, moments: list[Moment], until: int) -> list[Stall]:
        """Book the seconds that no other stall has taken, and give up the stalls that ended before `until`."""
        for stall in (stall for stall in self.stalls if stall.end >= stall.detected):
            for moment in moments:
                if stall.start <= moment.t < stall.end and moment.state == "working" and moment.standing_loss:
                    stall.take(moment, moment.standing_loss)
        over = [stall for stall in self.stalls[: len(self.stalls) - self.lasts] if stall.end <= until]
        self.stalls = self.stalls[len(over) :]
        return [stall for stall in over if stall.booked_s]

    def conclude(self, moments: list[Moment], *, still_running: bool) -> list[Stall]:
        if self.lasts:
            self.stalls[-1].ongoing, self.lasts = still_running, False
        return self.settle(moments, until=max((stall.end for stall in self.stalls), default=0))


def _differs(moments: list[Moment]) -> bool:
    """A quick look, which spares most healthy jobs the full one."""
    return any(
        difference >= LEAST_DIFFERENCE
        for now in (moment.signals for moment in moments)
        for difference in (now.clock_lag, now.pcie_lag, now.port_lag, now.activity_gap, now.busiest_lead, now.busy_gap)
    )
