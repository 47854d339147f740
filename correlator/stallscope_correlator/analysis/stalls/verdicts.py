"""Puts a stall into words, with the values that were measured, and has its culprit searched for."""

import math
from collections.abc import Iterable
from functools import cached_property

import msgspec

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.causes import coverage, evidence_lines, storage
from stallscope_correlator.analysis.causes.rule import Tier
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.culprits import ranks
from stallscope_correlator.analysis.culprits.blame import Blame
from stallscope_correlator.analysis.culprits.search import CulpritSearch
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
MOST_MOUNTS = 8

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
            is_due = self._end >= stall.next_search or turns_slow or self._has_news_of_ranks(claimed)
            if not is_due or (stall.verdict and not claim.is_slow):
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
            elif blame.summary and verdict.confidence > stall.verdict.confidence:
                stall.verdict = msgspec.structs.replace(stall.verdict, confidence=verdict.confidence)
            _add_vote(stall.blames, Blame(name=blame.name) if stall.chronic else blame)
            least, most = SEARCHES_APART_S
            stall.next_search = self._end + min(max(self._end - stall.start, least), most) - (len(stall.blames) == 0)

    def _has_news_of_ranks(self, claimed: Claimed) -> bool:
        """The agents ask about ranks some seconds into the waiting, and the first alert should have the answer."""
        job = int(self._judged.jobs[claimed.place])
        return RULES[claimed.claim.rule].cause in ranks.CAUSES and self._search.has_rank_reports(job)

    def _find(self, claimed: Claimed) -> tuple[Verdict, Blame]:
        job, place, rule = self._judged.comparison, claimed.place, RULES[claimed.claim.rule]
        is_steady = claimed.lane == STEADY
        search, summary = rule.search, rule.summary
        if claimed.tracker.is_slow_checkpoint:
            search, summary = storage.FROM_WRITES, f"{summary}, slowly"
        elif not (is_steady or job.stopped[place] or math.isnan(job.now.requests_queued[place])):
            summary = f"the server is slowed: {summary}"
        # A stop that may be the job's habit becomes a stall long after the agents have reported on its ranks.
        run = claimed.tracker.runs[claimed.claim.cause]
        began = min(claimed.stall.start, run.start) if rule.cause in ranks.CAUSES else claimed.stall.start
        blame = self._search.find(
            int(self._judged.jobs[place]),
            rule,
            search,
            None if is_steady else job.normal.values[:, place],
            began,
        )

        is_indirect = job.is_stale[place] or (rule.tier < Tier.DEVICE and not job.now.activity[place] >= 0)
        # A hang in which the ranks themselves show whom they wait for is no longer only a pattern.
        tier = Tier.JOB if rule.is_stop and blame.summary else rule.tier
        confidence = tier * (INDIRECT_TRUST if is_indirect else 1)
        if claimed.claim.cause != rule.cause:
            layers = ", ".join(layer for layer in rule.rules_out if coverage.IS_OPEN[layer](job)[place])
            summary, confidence = f"{summary}, perhaps from what was not measured: {layers}", Tier.NONE
            blame = msgspec.structs.replace(blame, summary=blame.summary and f"{blame.summary}, for an unknown reason")
        more = ["coverage"] if self._not_measured["some_nodes"][place] else []
        has_past = self._judged.has_past[place] and not is_steady
        verdict = Verdict(
            summary,
            evidence_lines.lines(job, place, rule, *more, has_past=has_past),
            work.MEASURES[self._judged.pace.measure[place]] if has_past else None,
            round(confidence, 2),
            self._missing(place),
        )
        return verdict, blame

    def _missing(self, place: int) -> list[str]:
        names = [name for name, is_missing in self._not_measured.items() if is_missing[place]]
        if mounts := self._search.unmeasured_mounts(int(self._judged.jobs[place])):
            names += ["file_system_counters", *(f"mount {each}" for each in mounts[:MOST_MOUNTS])]
        return list(dict.fromkeys(names))

    @cached_property
    def _not_measured(self) -> dict[str, list[bool]]:
        return {name: mask.tolist() for name, mask in coverage.not_measured(self._judged.comparison).items()}


def _add_vote(blames: list[Blame], new: Blame) -> None:
    if new.ranks:  # They are evidence whichever part wins.
        blames[:] = [msgspec.structs.replace(old, ranks=new.ranks) for old in blames]
    for place, old in enumerate(blames):
        if (old.kind, old.part) == (new.kind, new.part):
            best = new if new.summary or (new.aggressor and not old.aggressor) else old
            nodes = sorted({*old.nodes, *new.nodes})
            blames[place] = msgspec.structs.replace(
                best, votes=old.votes + new.votes, nodes=nodes, origin=old.origin or new.origin
            )
            return
    blames.append(new)
