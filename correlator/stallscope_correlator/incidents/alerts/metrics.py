"""Incidents, the ledger and delivery at `/metrics`. No label names a job, a node or an incident, so they stay few."""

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

STATES = ("working", "startup", *MIN_DURATION_S, "unmeasured")
SETTLED_AFTER_S = 40


class IncidentMetrics(Collector):
    def __init__(self, keeper: IncidentTracker, couriers: Sequence[AlertSender]) -> None:
        self.stepped_at = 0.0
        self._keeper = keeper
        self._couriers = couriers
        self._minute = 0
        self._gpus: dict[str, float] = {}

    def read_ledger(self, snapshot: Snapshot) -> None:
        """Late rows rewrite the ledger, so it cannot be a counter. This is its last settled minute."""
        minute = ((snapshot.manifest.analysed_until or 0) - SETTLED_AFTER_S) // 60 * 60 - 60
        if minute > self._minute:
            rows = SqlReader(__package__, snapshot, minute).rows("minute", minute=minute)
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
        found = [case.incident for case in self._keeper.state.cases if case.is_open and not case.incident.held]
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
        for courier in self._couriers:
            numbers[courier.kind] += 1
            name = f"{courier.kind}-{numbers[courier.kind]}"
            waiting.add_metric([name], courier.waiting)
            up.add_metric([name], not courier.failures_in_a_row)
            for result, count in courier.attempts.items():
                tried.add_metric([name, result], count)
        yield from (waiting, up, tried)
