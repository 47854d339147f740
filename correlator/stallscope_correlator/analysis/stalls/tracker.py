"""Turns one job's claims into stalls, a block at a time: when one opens, goes on, changes its cause and ends."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from stallscope_correlator.analysis.causes.peers import LEAST_UNSEEN
from stallscope_correlator.analysis.causes.rule import HALF, Rule, Tier
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.stalls.evidence import LEAST_DROP, LEAST_STEADY_LOSS
from stallscope_correlator.analysis.stalls.stall import Claim, Stall
from stallscope_correlator.store.reruns import LOOKAHEAD_S

REACH_S = LOOKAHEAD_S - BLOCK_S
"""A stall is dated back by at most this much, and its cause can be corrected for as long."""
RECOVERY_S = 15
"""A stall ends once its evidence has been gone for this long, so a run of hiccups is one stall."""
MISSED_READINGS = 2
"""Scrapes miss evidence that comes and goes, so it may be gone for this many readings more."""
LEAST_LOST_S = 2.5
"""More than one slow step. A shallow loss counts when it has lasted for all of `REACH_S`."""
STANDARD_DEVIATIONS = 3
PLAIN_LOSS = 0.15
"""With evidence that lasts, a loss of this size counts however much the job varies."""
TAKEOVER_S = 10
"""Another cause must last this long to end an open stall, because evidence at the edge of a fault is mixed."""
HABIT_FACTOR = 1.5
"""A pause that the job has come back from before must last this many times as long to be a stall again."""


class TrackerCallbacks(NamedTuple):
    """Where a tracker reports."""

    new_id: Callable[[int], str]
    book: Callable[[Stall, Claim, float], None]
    close: Callable[[Stall], None]


class Run(NamedTuple):
    start: int
    end: int
    blocks: int
    may_be_habit: bool
    longest_gap_s: int


class Tracker(msgspec.Struct, array_like=True, gc=False):
    stall: Stall | None = None
    pending: list[Claim] = []
    """The latest blocks that no stall has taken."""
    runs: dict[str, Run] = {}
    """By cause: its latest run of claims, which may be longer than `pending`."""
    habit_s: dict[str, int] = {}
    """By cause: the longest pause from which the job has come back."""
    checkpoint_s: int = 0
    """How long the job's checkpoints usually take."""

    @property
    def is_active(self) -> bool:
        return bool(self.stall or self.pending)

    @property
    def cause(self) -> str | None:
        return self.stall.cause if self.stall else None

    @property
    def is_slow_checkpoint(self) -> bool:
        if not (self.stall and self.stall.cause == "checkpoint" and self.checkpoint_s):
            return False
        return self.stall.end - self.stall.start >= self.checkpoint_s * HABIT_FACTOR + BLOCK_S

    def observe(self, claim: Claim, now: int, output: TrackerCallbacks, *, may_open: bool) -> None:
        """`now` is the end of the claim's block."""
        self.pending.append(claim)
        self._note_run(claim, now)
        if self.stall and claim.cause == self.stall.cause:
            self._take(self.stall, len(self.pending), output)
            self.stall.last_claimed = now
            return
        if claim.cause and may_open and (first := self._first_of_new_stall(claim, now)) is not None:
            self._open(claim, first, now, output)
        elif self.stall and now - self.stall.last_claimed >= self._recovery_s(claim):
            self.close(output)
        del self.pending[: -(REACH_S // BLOCK_S - 1)]
        while not self.stall and self.pending and not self.pending[0].is_slow:
            del self.pending[0]

    def close(self, output: TrackerCallbacks) -> None:
        if stall := self.stall:
            # In the last block of a fault, the evidence may be gone before the loss.
            if self.pending and self.pending[0].is_slow and self.pending[0].start <= stall.end + 1:
                self._take(stall, 1, output)
            if stall.cause == "checkpoint" and not self.is_slow_checkpoint:
                self.checkpoint_s = max(self.checkpoint_s, stall.end - stall.start)
            output.close(stall)
            self.stall = None

    def _recovery_s(self, claim: Claim) -> int:
        """Each checkpoint is a stall of its own, however soon the next follows."""
        is_over = self.stall and self.stall.cause == "checkpoint" and claim.share < HALF
        return (BLOCK_S if is_over else RECOVERY_S) + MISSED_READINGS * claim.reading_s

    def _note_run(self, claim: Claim, now: int) -> None:
        self.runs = {cause: run for cause, run in self.runs.items() if claim.start - run.end < run.longest_gap_s}
        if claim.cause:
            rule, run = RULES[claim.rule], self.runs.get(claim.cause)
            start, blocks = (run.start, run.blocks) if run else (claim.start, 0)
            gap_s = RECOVERY_S + MISSED_READINGS * claim.reading_s * (rule.tier > Tier.PATTERN)
            self.runs[claim.cause] = Run(start, claim.end, blocks + 1, rule.may_be_habit, gap_s)
        for cause, run in self.runs.items() if not (claim.cause or claim.is_slow) else ():
            if run.may_be_habit and run.end > now - 2 * BLOCK_S:
                self.habit_s[cause] = max(self.habit_s.get(cause, 0), run.end - run.start + BLOCK_S)

    def _is_outranked(self, claim: Claim) -> bool:
        """Some blocks of a fault show only a vaguer pattern. That takes over only once the stall has ended."""
        if not self.stall or self.stall.rule.tier is not Tier.PATTERN or self.stall.rule.is_stop:
            return False
        return self.stall.rule_index < claim.rule and not RULES[claim.rule].search

    def _first_of_new_stall(self, claim: Claim, now: int) -> int | None:
        """Where in `pending` a stall with the claim's cause begins, if there is enough of one."""
        rule = RULES[claim.rule]
        shortest_s = max(claim.shortest_s, HABIT_FACTOR * self.habit_s.get(claim.cause, 0) * rule.may_be_habit)
        if self.stall and not (rule.is_stop and rule.tier > Tier.PATTERN):
            shortest_s = max(shortest_s, TAKEOVER_S)
        run = self.runs[claim.cause]
        lasted_s = min(run.end - run.start, run.blocks * BLOCK_S)
        # A second or two, as at the edge of a gap, are any part of a step and perhaps of only some nodes.
        is_glimpse = 2 * claim.seconds < BLOCK_S and rule.tier is not Tier.DEVICE
        if lasted_s < shortest_s or is_glimpse or not claim.is_slow or self._is_outranked(claim):
            return None
        for first in (place for place, each in enumerate(self.pending) if each.cause == claim.cause):
            own = self.pending[first:]
            total, blocks = sum(each.share for each in own), len(own)
            # In long steps, the evidence picks out the slow blocks, and each may be part of a healthy step.
            noise = max(claim.noise / min(blocks, run.blocks), claim.slow_noise)
            is_deep = total / blocks >= _least_loss(rule, noise, lasted_s)
            is_long = total * BLOCK_S >= LEAST_LOST_S or blocks * BLOCK_S >= REACH_S
            is_mostly_own = 2 * sum(each.share for each in own if each.cause == claim.cause) >= total
            joins_two = claim.cause == "checkpoint" and not all(each.is_slow for each in own)
            if is_deep and is_long and is_mostly_own and not joins_two:
                return self._first_slow(first, most_blocks=1 if rule.is_stop else first)
        return None

    def _first_slow(self, first: int, most_blocks: int) -> int:
        """The loss may begin before its evidence shows."""
        for earlier in reversed(self.pending[max(first - most_blocks, 0) : first]):
            if not earlier.is_slow or earlier.end < self.pending[first].start - 1:
                break
            first -= 1
        return first

    def _open(self, claim: Claim, first: int, now: int, output: TrackerCallbacks) -> None:
        old, start = self.stall, self.pending[first].start
        is_guess = old and now - old.start <= REACH_S and start <= old.end + 1 and old.rule.tier <= Tier.PATTERN
        if old and is_guess and claim.rule < old.rule_index and not RULES[claim.rule].is_stop:
            old.rule_index, old.cause, old.next_search, old.verdict, old.blames = claim.rule, claim.cause, 0, None, []
            stall, first = old, 0
        else:
            own, self.pending = self.pending[first:], self.pending[:first]
            self.close(output)
            deepest = max(each.depth for each in own)
            self.pending = own = own[next(place for place, each in enumerate(own) if each.depth >= deepest / 3) :]
            start = own[0].start
            self.stall = stall = Stall(
                output.new_id(start // BLOCK_S), start, start + 1, now, claim.rule, claim.cause, now
            )
        stall.last_claimed = now
        self._take(stall, len(self.pending), output)

    def _take(self, stall: Stall, count: int, output: TrackerCallbacks) -> None:
        """Book the first so many pending blocks to the stall."""
        for claim in self.pending[:count]:
            owed = claim.share - stall.surplus
            stall.surplus, lost = min(max(-owed, 0), 1), min(max(owed, 0), 1)
            if claim.is_slow and claim.depth * stall.booked_s >= stall.lost_s / 2:
                stall.end = claim.end
            stall.booked_s += claim.seconds
            stall.lost_s += lost * claim.seconds
            stall.lost_gpu_s += lost * claim.gpu_seconds
            stall.gpus = max(stall.gpus, claim.gpu_seconds / claim.seconds)
            output.book(stall, claim, lost)
        del self.pending[:count]


def _least_loss(rule: Rule, noise: float, lasted_s: int) -> float:
    """The least loss that is not chance. In healthy jobs a pattern is rarer than a bare drop, and evidence rarer."""
    if rule.is_stop:
        return LEAST_DROP
    if rule.tier > Tier.PATTERN:
        has_lasted = lasted_s >= (REACH_S if rule.tier is Tier.NODE else RECOVERY_S)
        return max(LEAST_DROP, min(2 * noise, PLAIN_LOSS if has_lasted else 1))
    if rule.signal is None:
        return max(LEAST_UNSEEN, STANDARD_DEVIATIONS * noise)
    return max(LEAST_STEADY_LOSS, min(STANDARD_DEVIATIONS * noise, 2 * PLAIN_LOSS))
