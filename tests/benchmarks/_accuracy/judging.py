"""Sets verdicts against the truth."""

from dataclasses import dataclass

from tests.benchmarks._accuracy.trial import Outcome, Verdict
from tests.support.truth import FELT, Truth

SLACK_S = 10
NO_FAULTS = "checkpoint", "startup"


@dataclass
class Incident:
    """Verdicts that share cause and part, and overlap in time."""

    verdicts: list[Verdict]

    @property
    def cause(self):
        return self.verdicts[0].cause

    def about(self, truth):
        """Its verdicts on the jobs that the fault slowed, while it did."""
        return [
            each
            for each in self.verdicts
            if each.start <= truth.end + SLACK_S and each.end >= truth.start
            if each.job is None or each.job in truth.lost_gpu_seconds
        ]

    def names(self, truth):
        first = self.verdicts[0]
        same = (first.cause, first.part_kind, first.part) == (truth.cause, truth.part_kind, truth.part)
        blamed = {node for each in self.verdicts for node in each.culprits}
        return same and bool(self.about(truth)) and (truth.part is not None or blamed <= set(truth.nodes))


@dataclass
class Fault:
    outcome: Outcome
    truth: Truth
    right: list[Verdict]
    said: list[Verdict]
    """Every verdict on the jobs that it slowed, the longest first."""

    @property
    def delay_s(self):
        return max(0, min(each.detected for each in self.right) - self.truth.felt)


@dataclass
class Judgement:
    faults: list[Fault]
    """Those that cost some job a tenth or more."""
    wrong: list[tuple[Outcome, Incident]]
    """Incidents that name no fault rightly. `unknown` is among them, though it claims nothing."""

    def recall(self, cause=None):
        faults = [each for each in self.faults if cause in (None, each.truth.cause)]
        return sum(bool(each.right) for each in faults) / len(faults) if faults else None

    def precision(self, cause=None):
        right = sum(bool(each.right) for each in self.faults if cause in (None, each.truth.cause))
        wrong = sum(each.cause != "unknown" and cause in (None, each.cause) for _, each in self.wrong)
        return right / (right + wrong) if right + wrong else None


def incidents(verdicts):
    found, latest = [], {}
    for verdict in sorted(verdicts, key=lambda each: each.start):
        key = verdict.cause, verdict.part_kind, verdict.part
        if key not in latest or verdict.start > max(each.end for each in latest[key].verdicts):
            found.append(Incident([]))
            latest[key] = found[-1]
        latest[key].verdicts.append(verdict)
    return found


def judge(outcomes, verdicts_of=lambda outcome: outcome.stalls):
    judgement = Judgement([], [])
    for outcome in outcomes:
        idle_by_demand = {("idle", job) for job in outcome.on_demand}
        found = incidents(each for each in verdicts_of(outcome) if (each.cause, each.job) not in idle_by_demand)
        for truth in outcome.truths:
            if truth.lost_fraction >= FELT:
                right = [verdict for each in found if each.names(truth) for verdict in each.about(truth)]
                said = [
                    v for each in found if each.cause not in {*NO_FAULTS} - {truth.cause} for v in each.about(truth)
                ]
                said.sort(key=lambda each: max(each.start, truth.start) - min(each.end, truth.end))
                judgement.faults.append(Fault(outcome, truth, right, said))
        judgement.wrong += [
            (outcome, each)
            for each in found
            if each.cause not in NO_FAULTS and not any(each.names(truth) for truth in outcome.truths)
        ]
    return judgement
