"""Exports the number of quarantined files at /metrics."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.store.shared import SharedStore


class _Metrics(Collector):
    def __init__(self, store: SharedStore) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        files = sum(each.rows for each in self._store.snapshot().manifest.files.spans(DamagedFile.table))
        yield GaugeMetricFamily("stallscope_correlator_damaged_files", "Parquet files ever set aside.", files)


def count_damage(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    correlator.metrics.register(_Metrics(correlator.store))
    return nullcontext()
