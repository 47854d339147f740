"""Decides which nodes fail the health check that a scheduler may run. stallscope itself never drains a node."""

from collections.abc import Iterator

from stallscope_collector.health_check import NodeHealth
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents import node_status, responses
from stallscope_correlator.store import node_names, records
from stallscope_correlator.store.database import Snapshot

CONFIDENT = 0.85
REASON_PREFIX = "stallscope "


class FleetHealth:
    def __init__(self, snapshot: Snapshot, settings: AlertSettings) -> None:
        self._short = short = node_names.known(snapshot).short
        listed = {short(each.node): each for each in records.active(snapshot, NodeState) if each.gpus != 0}
        self._known = listed.keys() | set(map(short, snapshot.manifest.latest))
        self._out = {host for host, each in listed.items() if each.state != "available"}
        self._faults = dict(reversed(list(_faults(snapshot))))
        percent = settings.health_check_max_pct
        most = max(1, int(len(listed or self._known) * percent / 100)) if percent else 0
        # Nodes that this check has drained count until they are back. Otherwise a wrong rule could drain all in turn.
        drained = {host for host in self._out if (listed[host].reason or "").startswith(REASON_PREFIX)}
        oldest_first = sorted(
            self._faults, key=lambda host: (host not in drained, self._faults[host].detected_time, host)
        )
        self._failing = set(oldest_first[: max(0, most - len(drained - self._faults.keys()))])

    def of(self, node: str) -> NodeHealth | None:
        """None for a node that is not known."""
        if (host := self._short(node)) not in self._known:
            return None
        if not (incident := self._faults.get(host)):
            return NodeHealth(node, True, "no confident fault of its own hardware", None, host in self._out)
        reason = f"{REASON_PREFIX}{incident.id}: {incident.summary}"
        if host not in self._failing:
            reason = f"it has a fault, but too many nodes fail this check already (incident {incident.id})"
        return NodeHealth(node, host not in self._failing, reason, incident.id, host in self._out)


def _faults(snapshot: Snapshot) -> Iterator[tuple[str, Incident]]:
    """Each node with a confident fault of its own hardware that has not been repaired, the oldest first."""
    short = node_names.known(snapshot).short
    critical = records.active(snapshot, Risk, severity="critical", owner="hardware")
    reported = {(short(each.node), each.kind) for each in critical if each.node}
    local = [
        each
        for each in records.active(snapshot, Incident, owner="hardware")
        if each.part_kind in ("gpu", "node") and len(each.nodes) == 1 and each.held not in ("planned", "silenced")
    ]
    if not local:
        return
    since = min(each.start_time or 0 for each in local)
    notes = (each for own in responses.notes(snapshot, local).values() for each in own)
    feedback = {each.incident: each.kind for each in notes if each.kind in ("right", "wrong")}
    outages = node_status.outages(snapshot, (each.nodes[0] for each in local), since)
    for each in sorted(local, key=lambda each: each.detected_time):
        host = short(each.nodes[0])
        is_measured = each.cause in ("hardware", "thermal") and (each.confidence or 0) >= CONFIDENT
        if feedback.get(each.id) != "wrong" and (is_measured or any((host, kind) in reported for kind in each.risks)):
            outage = node_status.latest_during(outages[host], each.start_time or 0, None)
            if not (outage and outage.returned_time) or node_status.with_relapse(snapshot, outage).relapse_time:
                yield host, each
