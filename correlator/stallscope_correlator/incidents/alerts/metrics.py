"""Prometheus metrics for incidents, the ledger and delivery. No label names a job, a node or an incident."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_correlator.common.records.incidents import Owner, Severity
from stallscope_correlator.common.settings.alerts import MIN_DURATION_S
from stallscope_correlator.incidents.alerts.delivery import AlertSender
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.store.database import Snapshot

STATES = ("working", "underused", "startup", *MIN_DURATION_S, "unmeasured")
SETTLED_AFTER_S = 40


class IncidentMetrics(Collector):
    def __init__(self, tracker: IncidentTracker, senders: Sequence[AlertSender]) -> None:
        self.stepped_at = 0.0
        self._tracker = tracker
        self._senders = senders
        self._minute = 0
        self._gpus: dict[str, float] = {}

    def read_ledger(self, snapshot: Snapshot) -> None:
        """Late rows rewrite the ledger, so it cannot be a counter. This is its last settled minute."""
        minute = ((snapshot.manifest.analysed_until or 0) - SETTLED_AFTER_S) // 60 * 60 - 60
        if minute > 0 and minute != self._minute:
            rows = SqlReader(__package__, snapshot, minute).rows("ledger_minute", minute=minute)
            self._minute, self._gpus = minute, dict.fromkeys(STATES, 0.0) | {row["state"]: row["gpus"] for row in rows}

    def collect(self) -> Iterator[Metric]:
        yield from self._incidents()
        yield from self._delivery()
        ledger = GaugeMetricFamily(
            "stallscope_ledger_gpus", "Allocated GPUs in the last settled minute.", labels=["state"]
        )
        for state, gpus in self._gpus.items() if self.stepped_at - self._minute < 600 else ():
            ledger.add_metric([state], gpus)
        yield ledger

    def _incidents(self) -> Iterator[Metric]:
        found = [
            tracked.incident
            for tracked in self._tracker.state.incidents
            if tracked.is_open and not tracked.incident.held
        ]
        labels = ["severity", "owner"]
        counts = GaugeMetricFamily("stallscope_incidents_open", "Open incidents that are not held.", labels=labels)
        gpus = GaugeMetricFamily("stallscope_incidents_gpus", "The GPUs that they affect.", labels=labels)
        for pair in product(get_args(Severity), get_args(Owner)):
            if (pair[0] == "notice") == (pair[1] == "user") or any((i.severity, i.owner) == pair for i in found):
                alike = [each for each in found if (each.severity, each.owner) == pair]
                counts.add_metric(pair, len(alike))
                gpus.add_metric(pair, sum(each.gpus for each in alike))
        yield from (counts, gpus)
        name = "stallscope_incidents_updated_timestamp_seconds"
        yield GaugeMetricFamily(name, "When incidents were last brought up to date.", self.stepped_at)

    def _delivery(self) -> Iterator[Metric]:
        labels = ["destination"]
        waiting = GaugeMetricFamily(
            "stallscope_alerts_waiting", "Notifications that are not delivered yet.", labels=labels
        )
        up = GaugeMetricFamily("stallscope_alerts_destination_up", "Whether the last try went well.", labels=labels)
        tried = CounterMetricFamily("stallscope_alerts_attempts", "Tries to deliver.", labels=[*labels, "result"])
        numbers = Counter[str]()
        for sender in self._senders:
            numbers[sender.kind] += 1
            name = f"{sender.kind}-{numbers[sender.kind]}"
            waiting.add_metric([name], sender.waiting)
            up.add_metric([name], not sender.failures_in_a_row)
            for result, count in sender.attempts.items():
                tried.add_metric([name, result], count)
        yield from (waiting, up, tried)
