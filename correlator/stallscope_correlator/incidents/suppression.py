"""Why an incident may page nobody."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stallscope_correlator.common.records.incidents import Hold
from stallscope_correlator.incidents.symptom import Part, Symptom

STALE_S = 120
LONGEST_BACKLOG_S = 600
"""A stall that was going on when analysis last saw it still pages, if analysis is no further behind than this."""
LINGER_S = 35 * 60
"""A risk stays open for up to half an hour after a repair, to see that it holds."""
DOWN_BEFORE_S = 60
"""A scheduler calls a node down when it dies. That is the trouble itself, so it excuses only what begins later."""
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

    def foresees(self, symptom: Symptom) -> bool:
        in_time = self.start + DOWN_BEFORE_S <= symptom.start if self.down else self.start <= symptom.end
        return in_time and symptom.start <= self.end


class Suppressions:
    def __init__(self, excuses: Iterable[Suppression] = ()) -> None:
        self.all = list(excuses)
        self._on = defaultdict(list)
        for each in self.all:
            self._on[each.kind, each.name].append(each)

    def hold(self, symptoms: Sequence[Symptom], now: int) -> Hold | None:
        """`symptoms` are those that say where the fault is. One that has no excuse is enough to page."""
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
        linger_s = LINGER_S if symptom.source == "risk" else 0
        excuses = [each for each in self._on.get(part, ()) if hold in (None, each.hold)]
        # They may be two: a node is drained, falls silent as it is switched off, and then is down.
        holds_now = any(each.start <= symptom.end <= each.end + linger_s for each in excuses)
        return holds_now and any(each.foresees(symptom) for each in excuses)
