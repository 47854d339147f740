"""Finds nodes whose telemetry is lost. It needs a running correlator, which knows when it was listening."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.symptom import Recovery, Symptom
from stallscope_correlator.incidents.tracked_incident import WINDOW_S
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot

FORGOTTEN_AFTER_S = 86_400
LONGEST_REMOVAL_S = 7 * 86_400
"""How long a node may go on reporting after an autoscaler has marked it, while its last jobs end."""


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
    expected = _expected(snapshot, silent, settings, now)

    def ended(symptom: Symptom) -> Symptom:
        if symptom.subject in silent:
            return replace(symptom, ongoing=False, recovery=symptom.recovery or Recovery(now, "withdrawn"))
        return _returned(symptom, snapshot.manifest.latest.get(symptom.subject, 0), settings)

    found = [ended(each) for node, each in before.items() if node not in expected]
    return _with_gpu_counts(snapshot, [*expected.values()], before) + found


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
    scraping = snapshot.manifest.scraping
    is_read = scraping.until >= now - snapshot.manifest.silent_after_s
    scraped = "Prometheus has no new sample of its GPUs" if is_read else "Prometheus gives no new samples of any GPU"
    for node, last_seen in snapshot.manifest.latest.items():
        is_scraped = scraping.nodes.get(node) == last_seen
        due = max(last_seen + scraping.lag_s * is_scraped, listening.since)
        is_new = last_seen >= earliest and now - due >= settings.silent_s
        if is_new or (node in lost and now - last_seen > snapshot.manifest.silent_after_s):
            reason = scraped if is_scraped else "its agent has sent nothing, and sends every 5 s"
            yield silence(node, last_seen, f"no telemetry from {node}", reason)


def _expected(
    snapshot: Snapshot, silent: Mapping[str, Symptom], settings: AlertSettings, now: int
) -> dict[str, Symptom]:
    """Without the nodes that were switched off or renamed. One that is switched on again is silent only from then."""
    if not silent:
        return {}
    reader = SqlReader(__package__, snapshot, min(each.start for each in silent.values()) - LONGEST_REMOVAL_S)
    listings, short_name = {row["host"]: row for row in reader.rows("node_listings")}, node_names.known(snapshot).short
    renamed, expected = _renamed(snapshot, [node for node in silent if short_name(node) not in listings]), {}
    for node, symptom in silent.items():
        listing = listings.get(short_name(node), {})
        returned = listing.get("returned") or 0
        if snapshot.manifest.latest.get(node, 0) >= now - snapshot.manifest.silent_after_s:
            expected[node] = symptom  # It cannot read its GPUs, which may be why Kubernetes no longer lists any.
        elif not (listing.get("departed") or node in renamed) and now - returned >= settings.silent_s:
            expected[node] = replace(symptom, start=max(symptom.start, returned))
    return expected


def departures(snapshot: Snapshot, last_seen: Mapping[str, int], now: int) -> dict[str, int]:
    """Since when each of some nodes is both silent and switched off by its scheduler. Names are short."""
    if not (
        silent := {host: time for host, time in last_seen.items() if time < now - snapshot.manifest.silent_after_s}
    ):
        return {}
    listings = SqlReader(__package__, snapshot, min(silent.values()) - LONGEST_REMOVAL_S).rows("node_listings")
    left = {row["host"]: row["departed"] for row in listings if row["departed"] and row["host"] in silent}
    return {host: max(time, silent[host]) for host, time in left.items()}


def _renamed(snapshot: Snapshot, nodes: Sequence[str]) -> set[str]:
    if not nodes:
        return set()
    last_seen = [snapshot.manifest.latest.get(node, 0) for node in nodes]
    wanted = pl.DataFrame({"node": nodes, "last_seen": last_seen})
    # Older sightings are in `gpu_seen`, so a node that has been silent for days does not make this read days.
    reader = SqlReader(__package__, snapshot, snapshot.manifest.newest - WINDOW_S)
    return {row["node"] for row in reader.rows("renamed_nodes", wanted=wanted)}


def _returned(symptom: Symptom, last_seen: int, settings: AlertSettings) -> Symptom:
    if symptom.recovery and symptom.recovery.phase == "withdrawn":
        return symptom
    due = symptom.end + settings.recovery_s
    return replace(symptom, ongoing=False, recovery=Recovery(due, "recovered") if last_seen >= due else None)


def _with_gpu_counts(snapshot: Snapshot, silent: Sequence[Symptom], before: Mapping[str, Symptom]) -> list[Symptom]:
    gpus = {node: each.gpus for node, each in before.items()}
    if new := {each.subject: each.start for each in silent if each.subject not in before}:
        wanted = pl.DataFrame({"node": new.keys(), "last_seen": new.values()})
        counts = SqlReader(__package__, snapshot, min(new.values()) - WINDOW_S).rows("gpu_counts", wanted=wanted)
        gpus |= {row["node"]: row["gpus"] for row in counts}
    return [replace(each, gpus=gpus.get(each.subject, 0)) for each in silent]
