"""Turns a job's metrics into progress."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from prometheus_client.samples import Sample

from stallscope_collector.schema import LARGEST_MEASURE
from stallscope_collector.sources import Readings, Unparsable, exposition
from stallscope_collector.sources.job.metric_names import METRICS, REPEATING_LABELS, ServerMetric, Unit
from stallscope_collector.tables.progress import Progress

GAUGES: dict[str, Callable[[Iterable[int]], int]] = {"queued": sum, "running": sum, "kv_cache_pct": max}
COUNTERS = [name for name, column in Progress.columns.items() if column.kind == "increase"]

Series = dict[tuple[str, str, frozenset[tuple[str, str]]], int]


class ProgressMeter:
    """One workload's counters from reading to reading."""

    def __init__(self, workload: str, counters: Mapping[str, Unit]) -> None:
        self._workload = workload
        self._metrics = defaultdict[str, list[ServerMetric]](list)
        for metric in METRICS:
            self._metrics[metric.name].append(metric)
        self._metrics |= {name: [ServerMetric(name, unit)] for name, unit in counters.items()}
        self.wanted = re.compile(rf"\s*({'|'.join(map(re.escape, self._metrics))})[\s{{]").match
        self._earlier: Mapping[str, Series] = {}
        self._earlier_ms = 0

    def read(self, texts: Mapping[str, str], now_ms: int) -> Readings:
        """`texts` holds what each of the workload's files and ports gave."""
        levels: dict[str, Series] = defaultdict(dict)
        for origin, text in texts.items():
            samples, damaged = exposition.parse(text, self.wanted)
            valid = [each for each in samples if each.name in self._metrics and 0 <= each.value <= LARGEST_MEASURE]
            yield Unparsable(damaged + len(samples) - len(valid))
            self._add(levels, origin, valid)
        if levels:  # A file may be caught empty while it is rewritten. The next reading covers the gap.
            yield self._row(dict(levels), now_ms)

    def _add(self, levels: Mapping[str, Series], origin: str, samples: Sequence[Sample]) -> None:
        names = {sample.name for sample in samples}
        for sample in samples:
            labels = frozenset(item for item in sample.labels.items() if item[0] not in REPEATING_LABELS)
            for metric in self._metrics[sample.name]:
                if metric.applies(sample.labels, names):
                    series, key = levels[metric.quantity], (origin, sample.name, labels)
                    series[key] = max(series.get(key, 0), round(sample.value * metric.factor))

    def _row(self, levels: Mapping[str, Series], now_ms: int) -> Progress:
        earlier = self._earlier if now_ms > self._earlier_ms else {}
        unit = next((unit for unit in get_args(Unit) if unit in levels), None)
        values = {name: combine(levels[name].values()) for name, combine in GAUGES.items() if name in levels}
        increases = {name: _increases(earlier.get(name, {}), series) for name, series in levels.items()}
        values |= {name: sum(increases[name]) for name in COUNTERS if increases.get(name)}
        if unit and increases[unit]:
            values["done"] = max(increases[unit]) if unit == "steps" else sum(increases[unit])  # Ranks step together.
        if earlier:
            values["interval_ms"] = now_ms - self._earlier_ms
        self._earlier, self._earlier_ms = levels, now_ms
        return Progress(workload=self._workload, unit=unit, **values)


def _increases(earlier: Series, later: Series) -> list[int]:
    """Return nothing if a series was reset or has gone, because the rest alone would look like a slowdown."""
    increases = [later.get(key, -1) - level for key, level in earlier.items()]
    return increases if min(increases, default=0) >= 0 else []
