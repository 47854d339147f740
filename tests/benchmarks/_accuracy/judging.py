"""Scores stalls and incidents against the truth."""

from dataclasses import dataclass

from tests.benchmarks._accuracy.results import Outcome, Verdict
from tests.support.truth import FELT, Truth

SLACK_S = 10
ROUTINE_PAUSES = "checkpoint", "startup"
INFRASTRUCTURE = "thermal", "power", "hardware", "network", "storage"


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
        """A part of the infrastructure that can be shown at fault must page. Chronic waiting with no part must not."""
        first, about = self.verdicts[0], self.about(truth)
        if first.cause != truth.cause or not about:
            return False
        chronic = all(each.chronic for each in about)
        if truth.chronic and chronic and first.part is None:
            return True
        if (first.part_kind, first.part) != (truth.part_kind, truth.part):
            return False
        if truth.part is None:
            blamed = {node for each in self.verdicts for node in each.culprits}
            return blamed <= set(truth.nodes) and not truth.chronic
        return truth.chronic or not chronic or truth.cause not in INFRASTRUCTURE

    def is_true_notice_of(self, truth):
        """It gives the cause of waiting that was there from the start, though perhaps not the part."""
        chronic = any(each.chronic and each.part is None for each in self.about(truth))
        return chronic and self.cause == truth.cause and truth.onset == "from the start"


@dataclass
class Fault:
    outcome: Outcome
    truth: Truth
    right: list[Verdict]
    said: list[Verdict]
    """Every verdict on the jobs that it slowed, the longest first, but for their routine waiting."""

    @property
    def delay_s(self):
        return max(0, min(each.detected for each in self.right) - self.truth.felt)


@dataclass
class Judgement:
    faults: list[Fault]
    """Those that cost some job a tenth or more."""
    wrong: list[tuple[Outcome, Incident]]
    """Incidents that name no fault rightly. `unknown` is among them only on healthy time."""

    def recall(self, cause=None):
        faults = [each for each in self.faults if cause in (None, each.truth.cause)]
        return sum(bool(each.right) for each in faults) / len(faults) if faults else None

    def precision(self, cause=None):
        right = sum(bool(each.right) for each in self.faults if cause in (None, each.truth.cause))
        wrong = sum(cause in (None, each.cause) for _, each in self.wrong)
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


def is_routine(outcome, verdict):
    """Whether a stall blames no part, and tells of waiting that its job truly has with no fault."""
    return verdict.part is None and _truly_waits(outcome, verdict, verdict.chronic or verdict.cause in ROUTINE_PAUSES)


def false_incidents(outcome):
    """Of those that the correlator opened on healthy load: all but the notices of true waiting."""
    false = [each for each in outcome.incidents if each.severity != "notice" or not _truly_waits(outcome, each, True)]
    return list({each.incident: each for each in false}.values())


def _truly_waits(outcome, said, called_routine):
    if said.cause == "idle":
        return said.job in outcome.on_demand
    return called_routine and outcome.ledger.waits_for(said.job, said.cause, said.start, said.end)


def judge(outcomes):
    judgement = Judgement([], [])
    for outcome in outcomes:
        found = incidents(each for each in outcome.stalls if not is_routine(outcome, each))
        # A chronic fault can have the cause of the job's routine waiting too.
        routine = [Incident([each]) for each in outcome.stalls if is_routine(outcome, each)]
        for truth in outcome.truths:
            if truth.lost_fraction >= FELT:
                right = [verdict for each in found + routine if each.names(truth) for verdict in each.about(truth)]
                said = [verdict for each in found for verdict in each.about(truth)]
                said.sort(key=lambda each: max(each.start, truth.start) - min(each.end, truth.end))
                judgement.faults.append(Fault(outcome, truth, right, said))
        judgement.wrong += [(outcome, wrong) for each in found if (wrong := _false_part(each, outcome.truths))]
    return judgement


def _false_part(incident, truths):
    """Stalls that name no part are right or false one by one: those of other jobs are not saved by a right one."""
    if incident.verdicts[0].part is not None:
        return None if any(_fits(incident, truth) for truth in truths) else incident
    false = [verdict for verdict in incident.verdicts if not any(_fits(Incident([verdict]), truth) for truth in truths)]
    return Incident(false) if false else None


def _fits(incident, truth):
    """Slow storage also holds up checkpoints, so a `checkpoint` stall may name it."""
    part = incident.verdicts[0].part
    partly_true = (incident.cause, part) == ("unknown", None) or (
        (incident.cause, truth.cause, part) == ("checkpoint", "storage", truth.part)
    )
    return (partly_true and incident.about(truth)) or incident.names(truth) or incident.is_true_notice_of(truth)
