"""From looks at a part to its risk: when that opens, what it says, and when it ends."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stallscope_collector.clock import MINUTE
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


def minute(time: int) -> int:
    """A row describes the second before its time."""
    return (time - 1) // MINUTE


class Episodes:
    """A look that is taken again changes nothing, so any span may be read again for the sake of late rows."""

    def __init__(self, current: Iterable[Episode], ended: Iterable[Risk]) -> None:
        self.current = {Subject.of(episode.risk): episode for episode in current}
        self._ended_at = {Subject.of(risk): risk.end_time or 0 for risk in sorted(ended, key=_start)}
        self._changed: list[Risk] = []

    def take(self, kind: RiskKind, looks: Iterable[RiskSample]) -> None:
        for look in sorted(looks, key=lambda look: (minute(look.first), look.severity is None)):
            if look.severity:
                self._found(kind, look, look.severity)
            elif episode := self.current.get(look.subject):
                self._seen_healthy(kind, episode, look)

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

    def _found(self, kind: RiskKind, look: RiskSample, severity: Severity) -> None:
        before = self.current.get(look.subject)
        if look.last <= (before.last_bad if before else self._ended_at.get(look.subject, 0)):
            return
        risk = Risk(
            **look.subject._asdict(),
            part_kind=look.part_kind,
            severity=severity,
            owner=kind.owner,
            summary=look.summary,
            evidence=look.evidence,
            start_time=before.risk.start_time if before else look.first,
        )
        new_minute = not before or minute(look.last) > minute(before.last_bad)
        # Its numbers follow once a minute, and what made it critical is not replaced by a warning.
        if before and not (new_minute if severity == before.risk.severity else severity == "critical"):
            risk = before.risk
        earlier_minutes = before.bad_minutes if before else 0
        self.current[look.subject] = episode = Episode(risk, look.last, look.last, earlier_minutes + new_minute)
        published = before.risk if before and earlier_minutes >= kind.bad_minutes else None
        if episode.bad_minutes >= kind.bad_minutes and risk != published:
            self._changed.append(risk)

    def _seen_healthy(self, kind: RiskKind, episode: Episode, look: RiskSample) -> None:
        if minute(look.first) > minute(episode.last_seen):
            episode.last_seen = look.last
            episode.healthy_minutes += 1
            episode.healthy_since = episode.healthy_since or look.first
            if episode.healthy_minutes >= kind.healthy_minutes:
                self.end(kind, episode, episode.healthy_since)


def _start(risk: Risk) -> int:
    return risk.start_time or 0
