"""The agent's /metrics: its own health, and each GPU's latest readings."""

from collections.abc import Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_collector.clock import SharedClock
from stallscope_collector.exchange import NOT_ADMITTED
from stallscope_collector.sender import Sender
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.spool import Spool
from stallscope_collector.tables.gpu import Gpu
from stallscope_collector.wire import Stamped

STATUSES = ("ok", "limited", "absent", "failing")
# Name: the column, the factor to the base unit, and the help text.
GPU_GAUGES = {
    "utilisation_ratio": ("utilisation_pct", 0.01, "Share of time in which any kernel ran."),
    "sm_active_ratio": ("sm_active_permille", 0.001, "Share of streaming multiprocessors that were busy."),
    "tensor_active_ratio": ("tensor_active_permille", 0.001, "Share of cycles in which tensor cores worked."),
    "memory_used_bytes": ("memory_used_mib", 2**20, "GPU memory in use."),
    "power_watts": ("power_w", 1, "Board power."),
    "temperature_celsius": ("temperature_c", 1, "Core temperature."),
    "sm_clock_hertz": ("sm_clock_mhz", 10**6, "SM clock."),
    "lost": ("lost", 1, "1 when the driver says that the GPU is lost or needs a reset."),
}


class AgentMetrics(Collector):
    def __init__(self, runners: SourceRunners, spool: Spool, sender: Sender, clock: SharedClock) -> None:
        self._runners = runners
        self._spool = spool
        self._sender = sender
        self._clock = clock
        self._gpus: list[Gpu] = []
        self._ticks = 0

    def observe(self, rows: Iterable[Stamped]) -> None:
        self._ticks += 1
        self._gpus = list({row.gpu: row for _, row in rows if isinstance(row, Gpu)}.values())

    def collect(self) -> Iterator[Metric]:
        yield from self._health()
        for name, (column, factor, meaning) in GPU_GAUGES.items():
            gauge = GaugeMetricFamily(f"stallscope_gpu_{name}", meaning, labels=["gpu"])
            for row in self._gpus:
                if (value := getattr(row, column)) is not None:
                    gauge.add_metric([row.gpu or ""], value * factor)
            yield gauge

    def _health(self) -> Iterator[Metric]:
        agent, correlator = "stallscope_agent", self._sender.correlator
        yield CounterMetricFamily(f"{agent}_ticks", "Seconds sampled.", self._ticks)
        yield GaugeMetricFamily(f"{agent}_connected", "1 if the last exchange was answered.", correlator.connected)
        refused = GaugeMetricFamily(f"{agent}_refused", "1 while the correlator refuses this node.", labels=["code"])
        for code in NOT_ADMITTED:
            refused.add_metric([str(code.value)], correlator.refused_with == code)
        yield refused
        yield CounterMetricFamily(f"{agent}_delivered_batches", "Batches acknowledged.", self._sender.delivered)
        yield GaugeMetricFamily(f"{agent}_spooled_batches", "Batches that wait to be sent.", len(self._spool))
        yield GaugeMetricFamily(f"{agent}_spool_bytes", "Disk space that they take.", self._spool.size_bytes)
        if (offset := self._clock.node_offset()) is not None:
            yield GaugeMetricFamily(f"{agent}_clock_offset_seconds", "How far the node's clock is behind.", offset)

        lost = CounterMetricFamily(f"{agent}_lost_batches", "Batches that will never arrive.", labels=["reason"])
        for reason, count in self._spool.lost.items():
            lost.add_metric([reason], count)
        yield lost

        sources = GaugeMetricFamily(
            f"{agent}_source_status", "1 for each source's status.", labels=["source", "status"]
        )
        for runner in self._runners:
            for status in STATUSES if runner.health else ():
                sources.add_metric([runner.source.name, status], bool(runner.health and runner.health.status == status))
        yield sources
