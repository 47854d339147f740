"""Puts a stall into words, with the values that were measured, and has its culprit searched for."""

import math
from collections.abc import Iterable
from functools import cached_property

import msgspec

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.causes import coverage, storage
from stallscope_correlator.analysis.causes.rule import Rule, Tier
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.culprits.blame import Blame
from stallscope_correlator.analysis.culprits.search import CulpritSearch
from stallscope_correlator.analysis.signals.catalogue import INDEX, LABELS
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.stalls import work
from stallscope_correlator.analysis.stalls.following import STEADY, Claimed
from stallscope_correlator.analysis.stalls.judge import Judged
from stallscope_correlator.analysis.stalls.stall import Verdict
from stallscope_correlator.analysis.stalls.tracker import REACH_S

SEARCHES_APART_S = 2 * BLOCK_S, 5 * MINUTE
"""The least and the most. In between, the wait is the stall's age."""
INDIRECT_TRUST = 0.8
"""For work that is measured by power or utilisation, or through an exporter's cache."""

Findings = dict[tuple[str, int, int], tuple[Verdict, Blame]]
"""By stall, rule and time. The latest blocks are judged again in each cycle, but searched only once."""


class Examiner:
    """Examines the stalls that have taken one block."""

    def __init__(self, judged: Judged, search: CulpritSearch, end: int, findings: Findings) -> None:
        self._judged, self._search, self._end, self._findings = judged, search, end, findings

    def examine(self, claims: Iterable[Claimed]) -> None:
        for claimed in claims:
            stall, claim = claimed.stall, claimed.claim
            turns_slow = claimed.tracker.is_slow_checkpoint and not any(blame.votes for blame in stall.blames)
            if (self._end < stall.next_search and not turns_slow) or (stall.verdict and not claim.is_slow):
                continue
            if (key := (stall.id, claim.rule, self._end)) not in self._findings:
                self._findings[key] = self._find(claimed)
            verdict, blame = self._findings[key]
            if not stall.verdict:
                stall.chronic = claimed.lane == STEADY and not (stall.rule.is_defect or blame.stands_out)
            # The first block is often only partly slow.
            if (
                not stall.verdict
                or turns_slow
                or (self._end - stall.start <= REACH_S and claim.rule <= stall.rule_index)
            ):
                stall.verdict, stall.rule_index = verdict, claim.rule
            _add_vote(stall.blames, Blame(name=blame.name) if stall.chronic else blame)
            least, most = SEARCHES_APART_S
            stall.next_search = self._end + min(max(self._end - stall.start, least), most) - (len(stall.blames) == 0)

    def _find(self, claimed: Claimed) -> tuple[Verdict, Blame]:
        job, place, rule = self._judged.comparison, claimed.place, RULES[claimed.claim.rule]
        is_steady = claimed.lane == STEADY
        search, summary = rule.search, rule.summary
        if claimed.tracker.is_slow_checkpoint:
            search, summary = storage.FROM_WRITES, f"{summary}, slowly"
        blame = self._search.find(
            int(self._judged.jobs[place]),
            rule,
            search,
            None if is_steady else job.normal.values[:, place],
            claimed.stall.start,
        )

        is_indirect = job.is_stale[place] or (rule.tier < Tier.DEVICE and not job.now.activity[place] >= 0)
        confidence = rule.tier * (INDIRECT_TRUST if is_indirect else 1)
        if claimed.claim.cause != rule.cause:
            layers = ", ".join(layer for layer in rule.rules_out if coverage.IS_OPEN[layer](job)[place])
            summary, confidence = f"{summary}, perhaps from what was not measured: {layers}", Tier.NONE
        names = [rule.signal] if isinstance(rule.signal, str) else []
        names += [*rule.evidence, *(["coverage"] if self._not_measured["some_nodes"][place] else [])]
        has_past = self._judged.has_past[place] and not is_steady
        verdict = Verdict(
            summary,
            [line for name in dict.fromkeys(names) if (line := self._line(name, place, rule, has_past))],
            work.MEASURES[self._judged.pace.measure[place]] if has_past else None,
            round(confidence, 2),
            [name for name, is_missing in self._not_measured.items() if is_missing[place]],
        )
        return verdict, blame

    def _line(self, name: str, place: int, rule: Rule, has_past: bool) -> str | None:
        job = self._judged.comparison
        now, normal = (float(signals.values[INDEX[name], place]) for signals in (job.now, job.normal))
        subject, _, style = LABELS[name].rpartition(": ")
        if math.isnan(now) or not subject:
            return None
        if not has_past or math.isnan(normal):
            return f"{subject}: {style.format(now)}"
        # What is no different from normal is no evidence. A pattern shows it all the same, to say what was ruled out.
        if style.format(now) == style.format(normal) and rule.tier > Tier.PATTERN:
            return None
        return f"{subject}: {style.format(now)} (normal {style.format(normal)})"

    @cached_property
    def _not_measured(self) -> dict[str, list[bool]]:
        return {name: mask.tolist() for name, mask in coverage.not_measured(self._judged.comparison).items()}


def _add_vote(blames: list[Blame], new: Blame) -> None:
    for place, old in enumerate(blames):
        if (old.kind, old.part) == (new.kind, new.part):
            best = new if new.aggressor and not old.aggressor else old
            nodes = sorted({*old.nodes, *new.nodes})
            blames[place] = msgspec.structs.replace(
                best, votes=old.votes + new.votes, nodes=nodes, origin=old.origin or new.origin
            )
            return
    blames.append(new)
