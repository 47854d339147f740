"""Turns a job's metrics into progress."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, get_args

from stallscope_collector.schema import LARGEST_MEASURE
from stallscope_collector.sources import Readings, Unparsable, exposition
from stallscope_collector.tables.progress import Progress

Unit = Literal["tokens", "samples", "inferences", "steps"]
"""A job that counts several is measured in the first."""

METRICS: dict[str, tuple[str, float]] = {
    "stallscope_tokens_total": ("tokens", 1),
    "stallscope_samples_total": ("samples", 1),
    "stallscope_steps_total": ("steps", 1),
    "vllm:prompt_tokens_total": ("tokens", 1),
    "vllm:generation_tokens_total": ("tokens", 1),
    "vllm:num_requests_waiting": ("queued", 1),
    "vllm:num_requests_running": ("running", 1),
    "vllm:e2e_request_latency_seconds_count": ("requests", 1),
    "vllm:e2e_request_latency_seconds_sum": ("request_ms", 1000),
    "vllm:request_queue_time_seconds_sum": ("queue_ms", 1000),
    "vllm:time_to_first_token_seconds_count": ("first_tokens", 1),
    "vllm:time_to_first_token_seconds_sum": ("first_token_ms", 1000),
    "nv_inference_count": ("inferences", 1),
    "nv_inference_pending_request_count": ("queued", 1),
    "nv_inference_request_success": ("requests", 1),
    "nv_inference_request_duration_us": ("request_ms", 0.001),
    "nv_inference_queue_duration_us": ("queue_ms", 0.001),
}
"""Each metric's quantity, and the factor to that quantity's unit."""
GAUGES = ("queued", "running")
COUNTERS = ("requests", "request_ms", "queue_ms", "first_tokens", "first_token_ms")
_REQUEST_COUNTS = ("requests", "request_ms", "queue_ms")

Series = dict[tuple[str, str, frozenset[tuple[str, str]]], int]


class ProgressMeter:
    """One workload's counters from reading to reading."""

    def __init__(self, workload: str, counters: Mapping[str, Unit]) -> None:
        self._workload = workload
        self._metrics = METRICS | {name: (unit, 1) for name, unit in counters.items()}
        self.wanted = re.compile(rf"\s*({'|'.join(map(re.escape, self._metrics))})[\s{{]").match
        self._earlier: Mapping[str, Series] = {}
        self._earlier_ms = 0

    def read(self, texts: Mapping[str, str], now_ms: int) -> Readings:
        """`texts` holds what each of the workload's files and ports gave."""
        levels: dict[str, Series] = defaultdict(dict)
        for origin, text in texts.items():
            samples, damaged = exposition.parse(text, self.wanted)
            sound = [each for each in samples if each.name in self._metrics and 0 <= each.value <= LARGEST_MEASURE]
            yield Unparsable(damaged + len(samples) - len(sound))
            for sample in sound:
                quantity, factor = self._metrics[sample.name]
                levels[quantity][origin, sample.name, frozenset(sample.labels.items())] = round(sample.value * factor)
        if levels:  # A file may be caught empty while it is rewritten. The next reading covers the gap.
            yield self._row(dict(_without_backend_requests(levels)), now_ms)

    def _row(self, levels: Mapping[str, Series], now_ms: int) -> Progress:
        earlier = self._earlier if now_ms > self._earlier_ms else {}
        unit = next((unit for unit in get_args(Unit) if unit in levels), None)
        values = {name: sum(levels[name].values()) for name in GAUGES if name in levels}
        increases = {name: _increases(earlier.get(name, {}), series) for name, series in levels.items()}
        values |= {name: sum(increases[name]) for name in COUNTERS if increases.get(name)}
        if unit and increases[unit]:
            values["done"] = max(increases[unit]) if unit == "steps" else sum(increases[unit])  # Ranks step together.
        if earlier:
            values["interval_ms"] = now_ms - self._earlier_ms
        self._earlier, self._earlier_ms = levels, now_ms
        return Progress(workload=self._workload, unit=unit, **values)


def _without_backend_requests(levels: dict[str, Series]) -> dict[str, Series]:
    """Triton passes on the metrics of a vLLM behind it, which has seen the same requests."""
    if "inferences" in levels:
        for name in levels.keys() & _REQUEST_COUNTS:
            levels[name] = {key: level for key, level in levels[name].items() if not key[1].startswith("vllm:")}
    return levels


def _increases(earlier: Series, later: Series) -> list[int]:
    """None at all if a series was reset or has gone, because the rest would pass for a slowdown."""
    increases = [later.get(key, -1) - level for key, level in earlier.items()]
    return increases if min(increases, default=0) >= 0 else []
