"""Adds to each symptom its cluster, and the parts above it that can have its cause."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from msgspec.structs import replace

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.symptom import Symptom

SWITCHES = ("leaf", "rail", "spine", "core")
KINDS_ABOVE = {
    "network": SWITCHES,
    "thermal": ("rack", "cooling_loop"),
    "power": ("rack", "feed"),
    "unmeasured": ("leaf", "rack", "feed"),
}


def with_parent_parts(reader: SqlReader, symptoms: Sequence[Symptom], since: int, until: int) -> list[Symptom]:
    wires = defaultdict(list)
    if hosts := {host for each in symptoms if each.cause in KINDS_ABOVE for host in each.culprits}:
        for row in reader.rows("wiring", wanted=pl.DataFrame({"host": list(hosts)}), since=since, until=until):
            wires[row["host"]].append(row)
    listed = reader.rows("scheduler_nodes") if any(each.source != "stall" for each in symptoms) else []
    clusters = {row["host"]: row["cluster"] for row in listed}
    only = next(iter(clusters.values())) if len(set(clusters.values())) == 1 else None

    def cluster(symptom: Symptom) -> str | None:
        if symptom.source == "stall":
            return symptom.cluster
        return clusters.get(symptom.first_culprit) if symptom.nodes else only

    return [replace(each, cluster=cluster(each), above=tuple(sorted(set(_above(each, wires))))) for each in symptoms]


def _above(symptom: Symptom, wires: Mapping[str, list[dict[str, Any]]]) -> Iterator[Part]:
    kind, name = symptom.part or ("", "")
    if kind in ("gpu", "port"):
        yield from (Part("node", node) for node in symptom.nodes)
    elif kind == "uplink":
        yield Part("leaf", name.rpartition("/")[0])
    elif kind == "mount" and ":" in name:
        yield Part("server", name.rpartition(":")[0])
    # The nodes under one leaf are also on other leaves, and those on one feed also on another.
    kinds = [each for each in KINDS_ABOVE.get(symptom.cause, ()) if not symptom.is_shared or each in _wider(kind)]
    for host in symptom.culprits if kinds else ():
        for wire in wires[host]:
            other_port = kind == "port" and wire["via"] not in (None, name.partition("/")[2])
            if wire["kind"] in kinds and not other_port:
                yield Part(wire["kind"], wire["part"])


def _wider(kind: str) -> tuple[str, ...]:
    return {"feed": ("rack",), "rack": ("cooling_loop",)}.get(kind, ("spine", "core"))
