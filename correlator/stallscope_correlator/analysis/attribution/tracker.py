"""Follows one job through start-up, healthy work and stalls, one second at a time."""

from copy import deepcopy
from statistics import fmean

import msgspec
from msgspec.structs import replace

from stallscope_correlator.analysis.attribution import work
from stallscope_correlator.analysis.attribution.baseline import BLOCK_S, Baseline
from stallscope_correlator.analysis.attribution.causes import BRIEF_S, INFERRED_S, WITNESSED_S
from stallscope_correlator.analysis.attribution.diagnosis import Verdict
from stallscope_correlator.analysis.attribution.echo import Echo
from stallscope_correlator.analysis.attribution.hindsight import LATEST_S, REACH_S, Hindsight
from stallscope_correlator.analysis.attribution.onset import SLOW, is_blip, seconds_since_onset
from stallscope_correlator.analysis.attribution.review import YOUNG_S, Review, continues
from stallscope_correlator.analysis.attribution.second_fault import SecondFault
from stallscope_correlator.analysis.attribution.signals import Moment, mean_of
from stallscope_correlator.analysis.attribution.stall import Stall
from stallscope_correlator.analysis.attribution.standing import Standing

LONGEST_GAP_S = 5
HORIZON_S = REACH_S + LONGEST_GAP_S + 1
"""Older seconds are settled."""
RECOVERY_S = 12
INQUIRY_S = 20
STARTED_AFTER_S, STARTED_WITHIN_S = 3, 15


class Tracker(msgspec.Struct):
    startup_until: int = 0
    """When the job's grace runs out, or when it began to compute."""
    recent: list[Moment] = []
    """Measured seconds that are not yet settled."""
    baseline: Baseline = msgspec.field(default_factory=Baseline)
    stall: Stall | None = None
    second: SecondFault = msgspec.field(default_factory=SecondFault)
    standing: Standing = msgspec.field(default_factory=Standing)
    echo: Echo = msgspec.field(default_factory=Echo)
    open_from: int = 0
    """No new stall may begin before this."""
    closed: list[Stall] = []
    vacant: bool = False
    """The job holds GPUs and has no process on any."""

    def fork(self) -> "Tracker":
        """A deep copy, but for signals and places: they are most of it, and never change."""
        forked = deepcopy(replace(self, recent=[], baseline=Baseline(), echo=Echo()))
        forked.echo = Echo(self.echo.heard)
        forked.recent = list(map(replace, self.recent))
        forked.baseline = replace(self.baseline, blocks=self.baseline.blocks.copy())
        return forked

    def stalls(self) -> list[Stall]:
        return [stall for stall in (*self.closed, *self.standing.stalls, self.stall, self.second.stall) if stall]

    def gains_a_program(self, moment: Moment) -> bool:
        was_vacant, self.vacant = self.vacant, moment.signals.in_use == 0
        return was_vacant and not self.vacant

    def begin(self, now: int, grace_s: int) -> None:
        """A program has come onto the job's GPUs. What was normal for an earlier one no longer is."""
        self._close()
        self.standing.lasts = False
        self.baseline, self.startup_until, self.open_from = Baseline(), now + grace_s, now

    def observe(self, moment: Moment) -> None:
        if not work.is_measured(moment.signals):
            return
        moment = self.echo.aligned(moment)
        follows = self.recent[-1].t + 1 if self.recent else 0
        if moment.t - follows > LONGEST_GAP_S:
            self._close()
            self.open_from = follows = moment.t
            self.standing.lasts = False
        if gap := range(max(follows, self.open_from), moment.t):
            # One second may be any part of a step, and must not count for several.
            before = (each for each in self.recent[-BLOCK_S:] if each.t >= moment.t - REACH_S)
            around = mean_of(each.signals for each in (*before, moment))
            for second in gap:
                self._judge(replace(moment, t=second, signals=around))
        self._judge(moment)

    def settle(self, now: int) -> list[Moment]:
        """Give up the seconds whose state can no longer change."""
        if self.stall and now - self.recent[-1].t - 1 > LONGEST_GAP_S:
            self._close()
        if self.stall:
            self.stall.book(self.recent, self.baseline, until=now - HORIZON_S)
        settled = [moment for moment in self.recent if moment.t < now - HORIZON_S]
        self.recent = self.recent[len(settled) :]
        self.standing.lasts &= bool(self.recent)
        self.closed += self.standing.settle(settled, until=now - HORIZON_S)
        return settled

    def conclude(self, *, still_running: bool) -> list[Moment]:
        """Give up the rest as it stands for now. The tracker is of no further use."""
        self._close(ongoing=still_running)
        self.closed += self.standing.conclude(self.recent, still_running=still_running)
        return self.recent

    @property
    def _past(self) -> Hindsight:
        return Hindsight(self.recent, self.baseline, self.stall.verdict.finding if self.stall else None)

    def _judge(self, moment: Moment) -> None:
        self.recent.append(moment)
        if moment.t < self.startup_until:
            self._start_up(moment)
            return
        if self.stall:
            self._follow(self.stall, moment)
        if not self.stall and self.baseline.loss(moment.signals) >= SLOW:
            self._search(moment)
        is_turn = moment.t % BLOCK_S in (0, BLOCK_S - 1)
        if is_turn and not self.stall and len(calm := self._past.since(self.open_from)) >= BLOCK_S:
            self.baseline.learn(calm[-BLOCK_S:])
            self.standing.observe(calm)
        if self.stall or self.baseline.normal:
            moment.progress = max(0, 1 - self.baseline.loss(moment.signals))

    def _start_up(self, moment: Moment) -> None:
        moment.state, moment.lost, self.open_from = "startup", 1, moment.t + 1
        latest = self._past.since(moment.t + 1 - STARTED_WITHIN_S)
        if sum(each.state == "startup" and work.is_computing(each.signals) for each in latest) >= STARTED_AFTER_S:
            self.startup_until = moment.t + 1

    def _search(self, moment: Moment) -> None:
        past = self._past
        moments = past.since(self.open_from)
        losses = past.losses(moments)
        for shortest_s in (BRIEF_S, WITNESSED_S, INFERRED_S):
            if not (seconds := seconds_since_onset(losses, shortest_s, self.baseline)):
                continue
            slow = moments[-seconds:]
            if (verdict := past.verdict(slow)) and not (verdict := _as_of_now(verdict, past.verdict(slow[-LATEST_S:]))):
                return
            if verdict and len(own := past.trimmed(slow, verdict.cause)) >= verdict.finding.shortest_s:
                if not (verdict.finding.is_inferred and is_blip(past.losses(own))):
                    self._open(own, verdict)
                return
            if not verdict and seconds >= INFERRED_S and self.baseline.normal:
                # Slow but sound, as in evaluation. A fault that follows must not be dated back to here.
                self.open_from = moment.t + 1 - BLOCK_S

    def _follow(self, stall: Stall, moment: Moment) -> None:
        if not continues(stall, self._past):
            if moment.t + 1 - stall.end >= RECOVERY_S:
                self._close()
            return
        stall.end = moment.t + 1
        review = Review(stall, self.second, self._past)
        self.closed += filter(None, [review.ended_second])
        if review.is_over:
            self._close()
        # On the same seconds for all jobs, so that those which stall together share the work.
        elif stall.end // INQUIRY_S > max(stall.asked_until, stall.start + YOUNG_S) // INQUIRY_S:
            stall.ask()

    def _open(self, moments: list[Moment], verdict: Verdict) -> None:
        now = moments[-1].t + 1
        self.stall = Stall(moments[0].t, now, now, verdict, depth=fmean(self._past.losses(moments)))
        self.standing.give_way(self.stall)
        self.baseline.forget_since(moments[0].t)

    def _close(self, *, ongoing: bool = False) -> None:
        if second := self.second.end():
            second.ongoing = ongoing
            self.closed.append(second)
        if stall := self.stall:
            self.second = SecondFault()
            stall.book(self.recent, self.baseline, until=stall.end)
            own = [moment for moment in self._past.since(stall.start) if moment.t < stall.end] if self.recent else []
            if own and stall.verdict.cause == "checkpoint":
                self.baseline.learn_checkpoint(own)
            if stall.booked_s:
                stall.ongoing = ongoing
                if not stall.asked_until or stall.end - stall.start <= REACH_S:
                    stall.ask()
                self.closed.append(stall)
            self.stall, self.open_from = None, stall.end


def _as_of_now(whole: Verdict, latest: Verdict | None) -> Verdict | None:
    """Given the verdicts on all of a loss and on its latest seconds, the one to open a stall with."""
    if not latest or latest.cause == whole.cause:
        return latest and whole
    if whole.finding.is_weak:
        # A sharper pattern has yet to prove that it lasts.
        return whole if latest.finding.is_weak else None if latest.finding.is_inferred else latest
    # Evidence that is over by now says nothing about a loss that has only just become clear.
    return latest if latest.finding.is_inferred != whole.finding.is_inferred else None
