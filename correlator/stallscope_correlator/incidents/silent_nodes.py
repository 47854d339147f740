"""Finds nodes whose telemetry is lost. It needs a running correlator, which knows when it was listening."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.symptom import Part, Recovery, Symptom
from stallscope_correlator.incidents.tracked_incident import WINDOW_S
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot

FORGOTTEN_AFTER_S = 86_400
REPORTING_WITHIN_S = 30


class ListeningPeriod(NamedTuple):
    first: int
    """When a correlator first ran on this directory. Nodes that last reported before then are ignored."""
    since: int
    """When this one started. Agents need time to find it again."""


def silences(
    snapshot: Snapshot, known: Sequence[Symptom], listening: ListeningPeriod, settings: AlertSettings, now: int
) -> list[Symptom]:
    before = {
        each.subject: each for each in sorted(known, key=lambda each: each.end) if not each.is_over(now - WINDOW_S)
    }
    silent = {each.subject: each for each in _silent_now(snapshot, before, listening, settings, now)}
    found = [each for node, each in before.items() if node not in silent]
    found = [_returned(each, snapshot.manifest.latest.get(each.subject, 0), settings) for each in found]
    return _with_gpu_counts(snapshot, [*silent.values()], before) + found


def _silent_now(
    snapshot: Snapshot, before: Mapping[str, Symptom], listening: ListeningPeriod, settings: AlertSettings, now: int
) -> Iterator[Symptom]:
    def silence(node: str, since: int, summary: str, evidence: str) -> Symptom:
        old = before.get(node)
        return Symptom(
            source="silence",
            subject=node,
            cause="unmeasured",
            start=min(since, old.start) if old and not old.is_over(now) else since,
            end=now,
            ongoing=True,
            summary=summary,
            evidence=(evidence,),
            part=Part("node", node),
            nodes=(node,),
        )

    lost = {node for node, each in before.items() if each.ongoing}
    reader = SqlReader(__package__, snapshot, now - WINDOW_S)
    for row in reader.rows("failing_gpu_sources", since=now - WINDOW_S) if reader.has("source_health") else ():
        if row["node"] in lost or now - row["since"] >= min(settings.silent_s, WINDOW_S / 2):
            yield silence(row["node"], row["since"], f"the agent on {row['node']} cannot read its GPUs", row["reason"])
    earliest = max(listening.first, now - FORGOTTEN_AFTER_S) - settings.silent_s
    for node, last_seen in snapshot.manifest.latest.items():
        is_new = last_seen >= earliest and now - max(last_seen, listening.since) >= settings.silent_s
        if is_new or (node in lost and now - last_seen > REPORTING_WITHIN_S):
            yield silence(
                node, last_seen, f"no telemetry from {node}", "its agent has sent nothing, and sends every 5 s"
            )


def _returned(symptom: Symptom, last_seen: int, settings: AlertSettings) -> Symptom:
    due = symptom.end + settings.recovery_s
    return replace(symptom, ongoing=False, recovery=Recovery(due, "recovered") if last_seen >= due else None)


def _with_gpu_counts(snapshot: Snapshot, silent: Sequence[Symptom], before: Mapping[str, Symptom]) -> list[Symptom]:
    """With their GPUs counted, and without the nodes that have left their cluster."""
    if not silent:
        return []
    listed = SqlReader(__package__, snapshot, min(each.start for each in silent) - WINDOW_S).rows("scheduler_nodes")
    gone = {row["host"] for row in listed if row["gone"]}
    gpus = {node: each.gpus for node, each in before.items()}
    short_name = node_names.known(snapshot).short
    silent = [each for each in silent if short_name(each.subject) not in gone]
    if new := {each.subject: each.start for each in silent if each.subject not in before}:
        wanted = pl.DataFrame({"node": new.keys(), "last_seen": new.values()})
        counts = SqlReader(__package__, snapshot, min(new.values()) - WINDOW_S).rows("gpu_counts", wanted=wanted)
        gpus |= {row["node"]: row["gpus"] for row in counts}
    return [replace(each, gpus=gpus.get(each.subject, 0)) for each in silent]
