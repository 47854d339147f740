"""Holds back alerts for silences, drained nodes and planned work, and for faults that were over when seen."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.records.incidents import Hold
from stallscope_correlator.incidents.symptom import Symptom

STALE_S = 120
LONGEST_BACKLOG_S = 600
"""A stall that was going on when analysis last saw it still pages, if analysis is no further behind than this."""
RISK_CLEARING_S = 35 * 60
"""A risk stays open for up to half an hour after a repair, to see that it holds."""
DOWN_BEFORE_S = 60
"""A scheduler calls a node down when it dies. That is the fault itself, so only later symptoms are suppressed."""
PLANNED_AS = {
    **dict.fromkeys(("leaf", "rail", "spine", "core"), "switch"),
    "mount": "mount",
    "server": "mount",
    "feed": "feed",
}


class Suppression(NamedTuple):
    hold: Hold
    kind: str
    name: str
    start: int
    end: int
    down: bool = False

    def applies_to(self, symptom: Symptom) -> bool:
        in_time = self.start + DOWN_BEFORE_S <= symptom.start if self.down else self.start <= symptom.end
        return in_time and symptom.start <= self.end


class Suppressions:
    def __init__(self, suppressions: Iterable[Suppression] = ()) -> None:
        self.all = list(suppressions)
        self._on = defaultdict(list)
        for each in self.all:
            self._on[each.kind, each.name].append(each)

    def is_silenced(self, incident: str, symptoms: Sequence[Symptom], now: int) -> bool:
        """Whether a silence covers the incident, or each of its leading symptoms."""

        def holds(part: Part) -> bool:
            return any(each.hold == "silenced" and each.start <= now < each.end for each in self._on.get(part, ()))

        def covers(each: Symptom) -> bool:
            name = each.part.name if each.part and each.part.kind == "job" else each.subject
            job = Part("job", "/".join(filter(None, [each.cluster, name])))
            nodes = [] if each.is_shared else [Part("node", node) for node in each.culprits]
            return any(map(holds, filter(None, [job, each.part, *each.above]))) or (
                bool(nodes) and all(map(holds, nodes))
            )

        return holds(Part("incident", incident)) or all(map(covers, symptoms))

    def hold(self, symptoms: Sequence[Symptom], now: int) -> Hold | None:
        """Why no alert is sent for these leading symptoms. One that is not suppressed is enough to send it."""
        current = [each for each in symptoms if each.end >= now - (LONGEST_BACKLOG_S if each.ongoing else STALE_S)]
        holds = [self._hold(each) for each in current or symptoms]
        return holds[0] if all(holds) else None if current else "backfill"

    def _hold(self, symptom: Symptom) -> Hold | None:
        for part in filter(None, [symptom.part, *symptom.above]):
            if part.kind in PLANNED_AS and self._covers(symptom, "planned", Part(PLANNED_AS[part.kind], part.name)):
                return "planned"
        nodes = [Part("node", node) for node in symptom.culprits or symptom.hosts]
        if nodes and all(self._covers(symptom, "planned", node) for node in nodes):
            return "planned"
        # A shared part that fails under drained nodes will fail under others too.
        if nodes and not symptom.is_shared and all(self._covers(symptom, None, node) for node in nodes):
            return "drained"
        return None

    def _covers(self, symptom: Symptom, hold: Hold | None, part: Part) -> bool:
        clearing_s = RISK_CLEARING_S if symptom.source == "risk" else 0
        suppressions = [
            each for each in self._on.get(part, ()) if hold in (None, each.hold) and each.hold != "silenced"
        ]
        # Two may apply in turn: a node is drained, falls silent as it is switched off, and then is down.
        holds_now = any(each.start <= symptom.end <= each.end + clearing_s for each in suppressions)
        return holds_now and any(each.applies_to(symptom) for each in suppressions)
