"""Turns samples of a part's health into a risk: when it opens, what it says, and when it ends."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stallscope_collector.clock import MINUTE, STEP_S
from stallscope_correlator.analysis.risks.kind import RiskKind
from stallscope_correlator.common.records.risks import Risk, Severity


class Subject(NamedTuple):
    kind: str
    part: str
    node: str | None
    device: str | None

    @classmethod
    def of(cls, risk: Risk) -> "Subject":
        return cls(risk.kind, risk.part, risk.node, risk.device)


class RiskSample(NamedTuple):
    """What was seen of one subject within one minute. Without a severity, it was healthy."""

    subject: Subject
    first: int
    last: int
    part_kind: str = ""
    severity: Severity | None = None
    summary: str = ""
    evidence: list[str] = []  # noqa: RUF012


class Episode(msgspec.Struct):
    """An open risk, or the first signs of one."""

    risk: Risk
    last_bad: int
    last_seen: int
    bad_minutes: int
    healthy_minutes: int = 0
    healthy_since: int | None = None

    def as_of(self, now: int) -> "Episode":
        """With no time after `now`."""
        risk = replace(self.risk, start_time=now) if _start(self.risk) > now + STEP_S else self.risk
        return Episode(risk, min(self.last_bad, now), min(self.last_seen, now), self.bad_minutes)


def minute(time: int) -> int:
    """A row describes the second before its time."""
    return (time - 1) // MINUTE


class Episodes:
    """A repeated sample changes nothing, so any span can be read again when late rows arrive."""

    def __init__(self, current: Iterable[Episode], ended: Iterable[Risk]) -> None:
        self.current = {Subject.of(episode.risk): episode for episode in current}
        self._ended_at = {Subject.of(risk): risk.end_time or 0 for risk in sorted(ended, key=_start)}
        self._changed: list[Risk] = []

    def take(self, kind: RiskKind, samples: Iterable[RiskSample]) -> None:
        for sample in sorted(samples, key=lambda sample: (minute(sample.first), sample.severity is None)):
            if sample.severity:
                self._found(kind, sample, sample.severity)
            elif episode := self.current.get(sample.subject):
                self._seen_healthy(kind, episode, sample)

    def awaited(self, until: int) -> dict[Subject, Episode]:
        """One sign of health in a minute is enough. These have not been seen in the minute that reaches `until`."""
        return {subject: each for subject, each in self.current.items() if minute(each.last_seen) < minute(until)}

    def end(self, kind: RiskKind, episode: Episode, time: int) -> None:
        del self.current[Subject.of(episode.risk)]
        self._ended_at[Subject.of(episode.risk)] = time
        if episode.bad_minutes >= kind.bad_minutes:
            self._changed.append(replace(episode.risk, end_time=time))

    def changes(self) -> list[Risk]:
        """The risks that have opened, changed or ended since the last call."""
        changed, self._changed = self._changed, []
        return changed

    def _found(self, kind: RiskKind, sample: RiskSample, severity: Severity) -> None:
        before = self.current.get(sample.subject)
        if sample.last <= (before.last_bad if before else self._ended_at.get(sample.subject, 0)):
            return
        risk = Risk(
            **sample.subject._asdict(),
            part_kind=sample.part_kind,
            severity=severity,
            owner=kind.owner,
            summary=sample.summary,
            evidence=sample.evidence,
            start_time=before.risk.start_time if before else sample.first,
        )
        new_minute = not before or minute(sample.last) > minute(before.last_bad)
        # Its numbers follow once a minute, and what made it critical is not replaced by a warning.
        if before and not (new_minute if severity == before.risk.severity else severity == "critical"):
            risk = before.risk
        earlier_minutes = before.bad_minutes if before else 0
        self.current[sample.subject] = episode = Episode(risk, sample.last, sample.last, earlier_minutes + new_minute)
        published = before.risk if before and earlier_minutes >= kind.bad_minutes else None
        if episode.bad_minutes >= kind.bad_minutes and risk != published:
            self._changed.append(risk)

    def _seen_healthy(self, kind: RiskKind, episode: Episode, sample: RiskSample) -> None:
        if minute(sample.first) > minute(episode.last_seen):
            episode.last_seen = sample.last
            episode.healthy_minutes += 1
            episode.healthy_since = episode.healthy_since or sample.first
            if episode.healthy_minutes >= kind.healthy_minutes:
                self.end(kind, episode, episode.healthy_since)


def _start(risk: Risk) -> int:
    return risk.start_time or 0
