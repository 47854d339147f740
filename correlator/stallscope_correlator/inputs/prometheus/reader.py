"""Finds the GPU nodes that a server knows, and reads their series as rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from polars import col

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_correlator.common.node_names import NodeNames
from stallscope_correlator.common.settings.prometheus import PrometheusSettings
from stallscope_correlator.inputs.prometheus import node_names
from stallscope_correlator.inputs.prometheus.client import PAUSES_S, client_for
from stallscope_correlator.inputs.prometheus.exporters.amd import AMD_EXPORTER
from stallscope_correlator.inputs.prometheus.exporters.cgroups import CADVISOR, CGROUP_EXPORTER
from stallscope_correlator.inputs.prometheus.exporters.dcgm import DCGM_EXPORTER
from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Frames
from stallscope_correlator.inputs.prometheus.exporters.ipmi import IPMI_EXPORTER
from stallscope_correlator.inputs.prometheus.exporters.node import NODE_EXPORTER
from stallscope_correlator.inputs.prometheus.mapping import Mapper
from stallscope_correlator.inputs.prometheus.queries import Queries
from stallscope_correlator.inputs.prometheus.samples import NAME, Samples

OF_GPUS = DCGM_EXPORTER, AMD_EXPORTER
EXPORTERS = *OF_GPUS, NODE_EXPORTER, CADVISOR, CGROUP_EXPORTER, IPMI_EXPORTER
STEPS_S = 5, 10, 15, 20, 30, 60
"""The intervals that rows can have. Each is whole blocks of the analysis, and divides a minute."""
CONTEXT_S = 3 * MINUTE
"""So much is read before a span: for counters' last values, and to see that a frozen exporter's do not change."""
TARGETS_A_QUERY = 64
NODE_SECONDS_A_PAGE = 64 * HOUR
"""About three million samples at 30 s."""


@dataclass
class Page:
    """The rows of one span of time."""

    frames: Frames = field(default_factory=dict)
    step_s: int = 0
    """The interval of its rows. 0 if no GPU has a sample."""
    nodes: set[str] = field(default_factory=set)
    """All that have a GPU exporter, also those that were not wanted."""
    known_until: int = 0
    """When the next sample of a GPU was due. Later rows may yet be incomplete."""
    impossible: Counter[str] = field(default_factory=Counter)


def page_length_s(nodes: int) -> int:
    """Whole minutes, whose samples fit in memory together."""
    return min(max(NODE_SECONDS_A_PAGE // max(nodes, 1) // MINUTE, 5), 6 * 60) * MINUTE


def reader_for(
    settings: PrometheusSettings, longest_step_s: int = STEPS_S[-1], pauses_s: Sequence[int] = PAUSES_S
) -> "Reader":
    queries = Queries(client_for(settings, pauses_s), settings.matchers)
    return Reader(queries, settings.node_label, settings.scrape_interval_s, longest_step_s)


@dataclass
class Reader:
    queries: Queries
    node_label: str | None = None
    scrape_interval_s: int = MINUTE
    longest_step_s: int = STEPS_S[-1]

    def read(self, since: int, until: int, is_wanted: Callable[[str], bool] = bool) -> Page:
        """The rows of the whole intervals after `since`, up to `until`."""
        span = range(since - max(CONTEXT_S, 3 * self.scrape_interval_s), until)
        metrics = self.queries.metric_names(span.start, until)
        targets = {exporter.name: self._targets(exporter, metrics, span) for exporter in EXPORTERS}
        names = node_names.SeriesNodes(self.node_label, (each for some in targets.values() for each in some))
        page = Page(nodes={names.of(each) for exporter in OF_GPUS for each in targets[exporter.name]} - {""})
        # Every series of a node gets the name that its GPUs have.
        short = NodeNames(frozenset(names.of(each) for some in targets.values() for each in some)).short
        wanted = {short(node): node for node in sorted(page.nodes, reverse=True) if is_wanted(node)}
        found = [
            (exporter, samples)
            for exporter in EXPORTERS
            if (
                samples := self._samples(
                    exporter, metrics, targets, lambda each: wanted.get(short(names.of(each))), span
                )
            )
        ]
        if periods := [samples.period_ms for exporter, samples in found if exporter in OF_GPUS]:
            period_s = _usual_s(np.concatenate(periods)) or self.scrape_interval_s
            page.step_s = max(step for step in STEPS_S if step <= min(max(period_s, STEPS_S[0]), self.longest_step_s))
            newest_ms = max(samples.time_ms.max() for exporter, samples in found if exporter in OF_GPUS)
            page.known_until = int(newest_ms) // 1000 + max(period_s, page.step_s)
            self._fill(page, found, since, until)
        elif page.nodes and not wanted:
            page.known_until = until
        return page

    def has_gpus(self, since: int, until: int) -> bool:
        """Whether any GPU has a sample in the last minutes of the span."""
        span = range(max(since, until - CONTEXT_S), until)
        metrics = self.queries.metric_names(span.start, until) if span else []
        return any(self._targets(exporter, metrics, span) for exporter in OF_GPUS)

    @property
    def _naming_labels(self) -> list[str]:
        return list(dict.fromkeys((*node_names.LABELS, *filter(None, [self.node_label]))))

    def _targets(self, exporter: Exporter, metrics: list[str], span: range) -> list[dict[str, str]]:
        anchors = list(filter(re.compile(exporter.anchor).fullmatch, metrics))
        return self.queries.targets(anchors, self._naming_labels, span.start, span.stop) if anchors else []

    def _samples(
        self,
        exporter: Exporter,
        metrics: list[str],
        targets: dict[str, list[dict[str, str]]],
        node_of: Callable[[node_names.Labels], str | None],
        span: range,
    ) -> Samples | None:
        instances = sorted({each.get("instance", "") for each in targets[exporter.name] if node_of(each)})
        short_names = {name: short for name in metrics if (short := exporter.short_name(name)) in exporter.names}
        if not (instances and short_names):
            return None
        naming, count = self._naming_labels, -(-len(instances) // TARGETS_A_QUERY)
        labels = list(dict.fromkeys((*naming, *exporter.labels)))
        samples = Samples.joined(
            [
                self.queries.samples([*short_names], exporter.matchers, instances[n::count], labels, span)
                for n in range(count)
            ]
        )
        named = samples.series.select(naming).unique()
        named = named.with_columns(gpu_node=pl.Series(map(node_of, named.iter_rows(named=True)), dtype=pl.String))
        series = samples.series.join(named, naming, "left", maintain_order="left")
        series = series.with_columns(col(NAME).replace(short_names), node="gpu_node")
        return replace(samples, series=series) if len(samples.index) else None

    def _fill(self, page: Page, found: Iterable[tuple[Exporter, Samples]], since: int, until: int) -> None:
        edges = np.array(
            [since - page.step_s, since, *range(since - since % page.step_s + page.step_s, until + 1, page.step_s)]
        )
        tables = defaultdict(list)
        for exporter, samples in found:
            for table, rows in (mapper := Mapper(exporter, samples, edges)).frames().items():
                tables[table].append(rows)
            page.impossible += mapper.impossible
        frames = {table: pl.concat(some, how="diagonal") for table, some in tables.items()}
        if "cgroup" in frames:  # Two exporters may report one job. cAdvisor comes first, and tells more.
            frames["cgroup"] = frames["cgroup"].unique(["node", "workload", "time"], keep="first")
        page.frames = {table: rows for table, rows in frames.items() if len(rows)}


def _usual_s(periods_ms: np.ndarray) -> int:
    known = periods_ms[~np.isnan(periods_ms)]
    return round(np.median(known) / 1000) if len(known) else 0
