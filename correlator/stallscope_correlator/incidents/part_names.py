"""Resolves a typed name to known parts. A typo is refused, because it would suppress no alert."""

import difflib
from collections import defaultdict

from stallscope_collector.errors import UserError
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.suppression import PLANNED_AS
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot

SEEN_WITHIN_S = 300


class PartNames:
    def __init__(self, snapshot: Snapshot) -> None:
        self._short_name = short_name = node_names.known(snapshot).short
        newest = snapshot.manifest.newest
        rows = SqlReader(__package__, snapshot, newest - SEEN_WITHIN_S).rows("part_names")
        rows += [
            {"kind": "node", "called": short_name(node), "part": short_name(node)} for node in snapshot.manifest.latest
        ]
        self._parts: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for row in rows:
            self._parts[PLANNED_AS.get(row["kind"], row["kind"])][row["called"].lower()].add(row["part"])

    def find(self, kind: str, typed: str) -> list[str]:
        """The parts that are meant, as stalls name them. A mount point, or a PDU with circuits, may be several."""
        known, name = self._parts[kind], self._short_name(typed) if kind == "node" else typed.lower().rstrip("/") or "/"
        if name in known:
            return sorted(known[name])
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Name its nodes with --node." if kind != "node" else ""
        raise UserError(f"no {kind} {typed!r} is known. {hint}".rstrip())
