"""Reads symptoms, recoveries and suppressions from the store. It opens only the files that overlap the span."""

from collections.abc import Callable, Sequence
from functools import cache

import msgspec
import polars as pl
from msgspec.structs import replace

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.settings.alerts import MIN_DURATION_S, AlertSettings
from stallscope_correlator.incidents.parent_parts import with_parent_parts
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.recovery import recoveries
from stallscope_correlator.incidents.silent_nodes import departures
from stallscope_correlator.incidents.suppression import RISK_CLEARING_S, Suppression, Suppressions
from stallscope_correlator.incidents.symptom import CONDITIONAL_RISKS, OWNERS, Recovery, Symptom
from stallscope_correlator.incidents.tracked_incident import Observation, TrackedIncident
from stallscope_correlator.store import node_names, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER

SHORTEST_CHRONIC_S = 300
CAUSE_BY_OWNER = {"hardware": "hardware", "fabric": "network", "storage": "storage", "facilities": "power"}
CAUSE_BY_RISK = {
    **dict.fromkeys(("failing_cooling", "failing_fan", "hot_air", "leak"), "thermal"),
    "failing_supply": "power",
    "failing_drive": "storage",
    "server_overloaded": "overload",
}


def observe(
    snapshot: Snapshot,
    incidents: Sequence[TrackedIncident],
    settings: AlertSettings,
    since: int,
    until: int,
    silences: Sequence[Symptom] = (),
    earlier: Sequence[Symptom] = (),
) -> Observation:
    """`earlier` are the last observation's symptoms. A stall that was over then is not asked about again."""
    reader = SqlReader(__package__, snapshot, since - 120, until)
    matched = [each for tracked in incidents if tracked.is_open for each in tracked.symptoms]
    known = [each for each in matched if not each.recovery]
    short_name = cache(node_names.known(snapshot).short)
    last_seen = {short_name(node): time for node, time in snapshot.manifest.latest.items()}
    over = {(each.id, each.end): each.recovery for each in earlier if each.id is not None and each.is_over(until)}
    stalls = _with_recoveries(_stalls(reader, settings, since, until), lambda each: over.get((each.id or "", each.end)))
    current = {each.id for each in stalls} - {None}
    pending = stalls + [each for each in matched if each.source == "stall" and each.id not in current]
    silent = {short_name(each.subject) for each in silences if not each.is_over(until)}
    recovered = recoveries(reader, pending, last_seen, silent, settings.recovery_s, until)
    stalls = _with_recoveries(stalls, lambda each: recovered.get((each.subject, each.end)))
    symptoms = [*stalls, *_risks(snapshot, known, last_seen, since, until), *silences]
    if not symptoms and not known:
        return Observation(since, [])
    symptoms = [replace(each, short_names=tuple(map(short_name, each.nodes))) for each in symptoms]
    earliest = min([since - RISK_CLEARING_S, *(each.start for each in silences)])
    suppressions = SqlReader(__package__, snapshot, earliest, until).rows(
        "suppressions", since=earliest, until=until, forever=FOREVER
    )
    return Observation(
        since,
        with_parent_parts(reader, symptoms, since, until),
        recovered,
        Suppressions(Suppression(**row) for row in suppressions),
    )


def _stalls(reader: SqlReader, settings: AlertSettings, since: int, until: int) -> list[Symptom]:
    if not reader.has("stalls"):
        return []
    own = [cause for cause in MIN_DURATION_S if cause not in OWNERS]
    limits = pl.DataFrame({"cause": own, "shortest_s": [settings.shortest_s(cause) for cause in own]})
    rows = reader.rows("stalls", limits=limits, shortest_chronic_s=SHORTEST_CHRONIC_S, since=since, until=until)
    return msgspec.convert(rows, list[Symptom])


def _with_recoveries(stalls: Sequence[Symptom], find: Callable[[Symptom], Recovery | None]) -> list[Symptom]:
    return [replace(each, recovery=found) if (found := find(each)) else each for each in stalls]


def _risks(
    snapshot: Snapshot, known: Sequence[Symptom], last_seen: dict[str, int], since: int, until: int
) -> list[Symptom]:
    """A risk's end is dated back to when the part became healthy, which may be well before `since`."""
    pending = {(each.subject, each.start) for each in known if each.source == "risk"}
    found, short_name = [], node_names.known(snapshot).short
    risks = records.active(snapshot, Risk, after=min([since, *(start for _, start in pending)]) - 1)
    hosts = {short_name(risk.node) for risk in risks if risk.node and not risk.end_time}
    departed = departures(snapshot, {host: last_seen[host] for host in hosts & last_seen.keys()}, until)
    for risk in risks:
        subject, start = "/".join(filter(None, (risk.kind, risk.part, risk.node, risk.device))), risk.start_time or 0
        left = None if risk.end_time else departed.get(short_name(risk.node or ""))
        if start <= until and ((risk.end_time or left or FOREVER) >= since or (subject, start) in pending):
            node_last_seen = max(start, min(until, last_seen.get(short_name(risk.node or ""), until)))
            symptom = _symptom(risk, subject, risk.end_time or node_last_seen)
            found.append(replace(symptom, ongoing=False, recovery=Recovery(left, "withdrawn")) if left else symptom)
    return found


def _symptom(risk: Risk, subject: str, end: int) -> Symptom:
    return Symptom(
        source="risk",
        subject=subject,
        cause=CAUSE_BY_RISK.get(risk.kind) or CAUSE_BY_OWNER[risk.owner],
        start=risk.start_time or 0,
        end=end,
        ongoing=risk.end_time is None,
        known_from=risk.start_time or 0,
        recovery=Recovery(risk.end_time, "recovered") if risk.end_time else None,
        summary=risk.summary,
        evidence=tuple(risk.evidence),
        gpus=int(risk.part_kind == "gpu"),
        part=Part(risk.part_kind, risk.part),
        nodes=(risk.node,) if risk.node else (),
        risk=risk.kind,
        owner=risk.owner,
        critical=risk.severity == "critical" and risk.kind not in CONDITIONAL_RISKS,
    )
