"""Follows one job through start-up, healthy work and stalls, one second at a time."""

from copy import deepcopy
from itertools import accumulate
from statistics import fmean

import msgspec
from msgspec.structs import replace

from stallscope_correlator.attribution import work
from stallscope_correlator.attribution.baseline import BLOCK_S, Baseline
from stallscope_correlator.attribution.causes import INFERRED_S, PATTERN_ONLY, WITNESSED_S
from stallscope_correlator.attribution.diagnosis import Verdict, diagnose
from stallscope_correlator.attribution.onset import SLOW, seconds_since_onset
from stallscope_correlator.attribution.second_fault import SecondFault
from stallscope_correlator.attribution.signals import Moment
from stallscope_correlator.attribution.stall import Stall
from stallscope_correlator.attribution.standing import Standing
from stallscope_correlator.attribution.window import STOPPED, Window

LONGEST_GAP_S = 5
REACH_S = 30
"""How far back a decision can reach."""
HORIZON_S = REACH_S + LONGEST_GAP_S + 1
"""Older seconds are settled."""
RECOVERY_S = 12
YOUNG_S = 12
"""Up to this age a stall changes its cause as a whole. Later, a new cause begins a new stall."""
LATEST_S = 8
DISSENT_S, WEAK_DISSENT_S = 6, 15
"""A mere pattern must last longer to end a stall: it also appears when the culprit's node misses a batch."""
PAUSE_S = 3
INQUIRY_S = 20
SETTLED_REVIEW_S = 3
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
    open_from: int = 0
    """No new stall may begin before this."""
    closed: list[Stall] = []
    vacant: bool = False
    """The job holds GPUs and has no process on any."""

    def fork(self) -> "Tracker":
        """A deep copy, but for signals and places: they are most of it, and never change."""
        forked = deepcopy(replace(self, recent=[], baseline=Baseline()))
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
        follows = self.recent[-1].t + 1 if self.recent else 0
        if moment.t - follows > LONGEST_GAP_S:
            self._close()
            self.open_from = follows = moment.t
            self.standing.lasts = False
        for second in range(max(follows, self.open_from), moment.t):
            self._judge(replace(moment, t=second))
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

    def _judge(self, moment: Moment) -> None:
        self.recent.append(moment)
        if moment.t < self.startup_until:
            self._start_up(moment)
            return
        if self.stall:
            self._follow(self.stall, moment)
        if not self.stall:
            self._search(moment)
        if not self.stall and len(calm := self._since(self.open_from)) >= BLOCK_S:
            self.baseline.learn(calm[-BLOCK_S:])
            self.standing.observe(calm)
        if self.stall or self.baseline.normal:
            moment.progress = max(0, 1 - self._loss(moment))

    def _start_up(self, moment: Moment) -> None:
        moment.state, moment.lost, self.open_from = "startup", 1, moment.t + 1
        latest = self._since(moment.t + 1 - STARTED_WITHIN_S)
        if sum(each.state == "startup" and work.is_computing(each.signals) for each in latest) >= STARTED_AFTER_S:
            self.startup_until = moment.t + 1

    def _search(self, moment: Moment) -> None:
        if self._loss(moment) < SLOW:
            return
        moments = self._since(self.open_from)
        losses = [self._loss(each) for each in moments]
        for shortest_s in (WITNESSED_S, INFERRED_S):
            if not (seconds := seconds_since_onset(losses, shortest_s, self.baseline)):
                continue
            verdict = self._diagnose(moments[-seconds:])
            if verdict and len(own := self._trim(moments[-seconds:], verdict.cause)) >= verdict.finding.shortest_s:
                # Direct evidence that is over by now says nothing about a loss that has only just become clear.
                if verdict.finding.shortest_s > WITNESSED_S or self._cause(own[-LATEST_S:]) == verdict.cause:
                    self._open(own, verdict)
                return
            if not verdict and seconds >= INFERRED_S and self.baseline.normal:
                # Slow but sound, as in evaluation. A fault that follows must not be dated back to here.
                self.open_from = moment.t + 1 - BLOCK_S

    def _follow(self, stall: Stall, moment: Moment) -> None:
        since_last_slow = self._since(stall.end)
        if self._continues(stall, since_last_slow):
            stall.end = moment.t + 1
            self._review(stall)
            # On the same seconds for all jobs, so that those which stall together share the work.
            due = stall.end // INQUIRY_S > max(stall.asked_until, stall.start + YOUNG_S) // INQUIRY_S
            if self.stall and due:
                stall.ask()
        elif len(since_last_slow) >= RECOVERY_S:
            self._close()

    def _continues(self, stall: Stall, moments: list[Moment]) -> bool:
        losses = [self._loss(each) for each in moments]
        if losses[-1] < max(SLOW, stall.depth / 4) or fmean(losses) < max(SLOW / 2, self.baseline.noise / 2):
            return False
        slow = [each for each, loss in zip(moments, losses, strict=True) if loss >= losses[-1] / 2]
        return len(moments) <= PAUSE_S or self._cause(slow) == stall.verdict.cause

    def _review(self, stall: Stall) -> None:
        """Reconsider the cause in the light of the newest second."""
        age = stall.end - stall.start
        if age > REACH_S and stall.end % SETTLED_REVIEW_S and not (stall.dissent_s or self.second.signs_s):
            return
        latest = self._since(stall.start if age <= YOUNG_S else stall.end - LATEST_S)
        verdict, losses = self._diagnose(latest), list(map(self._loss, latest))
        if verdict and age > YOUNG_S and losses[-1] < STOPPED:
            verdict = self.second.in_order(verdict, stall.verdict.cause, fmean(losses))
        if verdict and age <= YOUNG_S and age >= verdict.finding.shortest_s:
            stall.verdict, stall.dissent_s = verdict, 0
        elif verdict and verdict.cause == stall.verdict.cause:
            stall.dissent_s = 0
            self.closed += filter(None, [self.second.observe(latest, losses, verdict)])
            if age <= REACH_S and (whole := self._diagnose(self._since(stall.start))) and whole.cause == verdict.cause:
                stall.verdict = whole
        else:
            stall.dissent_s += 1
            is_weak = verdict and verdict.finding.score < PATTERN_ONLY <= stall.verdict.finding.score
            # A cached GPU reading from before the evidence changed is no reason to doubt the cause.
            if stall.dissent_s >= (WEAK_DISSENT_S if is_weak else DISSENT_S) + latest[-1].signals.gpu_age_s:
                self._split(stall, verdict)

    def _split(self, stall: Stall, successor: Verdict | None) -> None:
        finding, is_unbooked = stall.verdict.finding, stall.end - stall.start <= REACH_S
        if is_unbooked and successor and finding.score < PATTERN_ONLY <= successor.finding.score:
            stall.reinterpret(successor)
            return
        moments = self._since(stall.start)[:-1]
        kept = self._own_seconds(moments, stall.verdict.cause, rival=successor.cause if successor else None)
        # What is cut too short to have been reported was never a stall of its own.
        is_void = not moments or (is_unbooked and kept < finding.shortest_s)
        stall.end = stall.start if is_void else moments[0].t + kept
        self._close()

    def _trim(self, moments: list[Moment], cause: str) -> list[Moment]:
        """Leave out what was slow before the cause came, such as a blip or an evaluation."""
        backwards = moments[::-1]
        return backwards[: self._own_seconds(backwards, cause)][::-1]

    def _own_seconds(self, moments: list[Moment], cause: str, rival: str | None = "") -> int:
        """How many of the first seconds belong to the cause. Each votes singly; a sound one is slightly against."""
        votes = {None: -0.1, cause: 1, rival: -1}
        leads = [0, *accumulate(votes.get(self._cause([moment]), 0) for moment in moments)]
        return max(range(len(leads)), key=lambda count: (leads[count], count))

    def _open(self, moments: list[Moment], verdict: Verdict) -> None:
        now = moments[-1].t + 1
        self.stall = Stall(moments[0].t, now, now, verdict, depth=fmean(map(self._loss, moments)))
        self.standing.give_way(self.stall)
        self.baseline.forget_since(moments[0].t)

    def _close(self, *, ongoing: bool = False) -> None:
        if second := self.second.end():
            second.ongoing = ongoing
            self.closed.append(second)
        if stall := self.stall:
            self.second = SecondFault()
            stall.book(self.recent, self.baseline, until=stall.end)
            own = [moment for moment in self._since(stall.start) if moment.t < stall.end] if self.recent else []
            if own and stall.verdict.cause == "checkpoint":
                self.baseline.learn_checkpoint(own)
            if stall.booked_s:
                stall.ongoing = ongoing
                if not stall.asked_until or stall.end - stall.start <= REACH_S:
                    stall.ask()
                self.closed.append(stall)
            self.stall, self.open_from = None, stall.end

    def _since(self, start: int) -> list[Moment]:
        start = max(start, self.recent[-1].t + 1 - REACH_S)
        return [moment for moment in self.recent[-REACH_S:] if moment.t >= start]

    def _loss(self, moment: Moment) -> float:
        return self.baseline.loss(moment.signals)

    def _diagnose(self, moments: list[Moment]) -> Verdict | None:
        return diagnose(Window(moments, self.baseline, self.stall.verdict.cause if self.stall else None))

    def _cause(self, moments: list[Moment]) -> str | None:
        return verdict.cause if (verdict := self._diagnose(moments)) else None
