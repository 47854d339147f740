"""The metrics by which jobs, vLLM, SGLang and Triton report their work, and the column that each counts towards."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

Unit = Literal["tokens", "samples", "inferences", "steps"]
"""A job that counts several is measured in the first."""

REPEATING_LABELS = ("tp_rank", "pp_rank", "moe_ep_rank")
"""SGLang's ranks of one replica all report the same requests."""


class Metric(NamedTuple):
    name: str
    quantity: str
    """A unit, or a column of `progress`."""
    factor: float = 1
    where: tuple[str, str] | None = None
    """A label, and the value that it must have."""
    unless: str | None = None
    """A metric that counts the same, and takes precedence on a page that has both."""

    def applies(self, labels: Mapping[str, str], names_on_page: Collection[str]) -> bool:
        return self.unless not in names_on_page and (not self.where or labels.get(self.where[0], "") == self.where[1])


_OWN = [Metric(f"stallscope_{unit}_total", unit) for unit in ("tokens", "samples", "steps")]

# Triton passes on the metrics of a vLLM behind it, which has seen the same requests.
_IN_TRITON = "nv_inference_count"
_VLLM_GAPS = "vllm:inter_token_latency_seconds_count"
_VLLM = [
    Metric("vllm:prompt_tokens_total", "tokens"),
    Metric("vllm:generation_tokens_total", "tokens"),
    Metric("vllm:generation_tokens_total", "generated_tokens"),
    Metric("vllm:prompt_tokens_cached_total", "cached_tokens"),
    Metric("vllm:num_requests_waiting", "queued"),
    Metric("vllm:num_requests_running", "running"),
    Metric("vllm:e2e_request_latency_seconds_count", "requests", unless=_IN_TRITON),
    Metric("vllm:e2e_request_latency_seconds_sum", "request_ms", 1000, unless=_IN_TRITON),
    Metric("vllm:request_queue_time_seconds_sum", "queue_ms", 1000, unless=_IN_TRITON),
    Metric("vllm:request_inference_time_seconds_sum", "compute_ms", 1000, unless=_IN_TRITON),
    Metric("vllm:iteration_tokens_total_count", "batches", unless=_IN_TRITON),
    Metric("vllm:time_to_first_token_seconds_count", "first_tokens"),
    Metric("vllm:time_to_first_token_seconds_sum", "first_token_ms", 1000),
    Metric(_VLLM_GAPS, "token_gaps"),
    Metric("vllm:inter_token_latency_seconds_sum", "token_gap_ms", 1000),
    Metric("vllm:kv_cache_usage_perc", "kv_cache_pct", 100),
    Metric("vllm:num_preemptions_total", "preemptions"),
    Metric("vllm:admission_rejections_total", "rejected"),
    # The names in older releases.
    Metric("vllm:time_per_output_token_seconds_count", "token_gaps", unless=_VLLM_GAPS),
    Metric("vllm:time_per_output_token_seconds_sum", "token_gap_ms", 1000, unless=_VLLM_GAPS),
    Metric("vllm:gpu_cache_usage_perc", "kv_cache_pct", 100),
]

# SGLang's other counters of tokens move only when a request ends.
_REALTIME = "sglang:realtime_tokens_total"
_ALL_PRIORITIES = "priority", ""
_SGLANG = [
    Metric(_REALTIME, "tokens"),
    Metric(_REALTIME, "generated_tokens", where=("mode", "decode")),
    Metric(_REALTIME, "cached_tokens", where=("mode", "prefill_cache")),
    Metric("sglang:prompt_tokens_total", "tokens", unless=_REALTIME),
    Metric("sglang:generation_tokens_total", "tokens", unless=_REALTIME),
    Metric("sglang:generation_tokens_total", "generated_tokens", unless=_REALTIME),
    Metric("sglang:cached_tokens_total", "cached_tokens", unless=_REALTIME),
    Metric("sglang:num_queue_reqs", "queued", where=_ALL_PRIORITIES),
    Metric("sglang:num_running_reqs", "running", where=_ALL_PRIORITIES),
    Metric("sglang:e2e_request_latency_seconds_count", "requests"),
    Metric("sglang:e2e_request_latency_seconds_sum", "request_ms", 1000),
    Metric("sglang:queue_time_seconds_sum", "queue_ms", 1000),
    Metric("sglang:cuda_graph_passes_total", "batches"),
    Metric("sglang:time_to_first_token_seconds_count", "first_tokens"),
    Metric("sglang:time_to_first_token_seconds_sum", "first_token_ms", 1000),
    Metric("sglang:inter_token_latency_seconds_count", "token_gaps"),
    Metric("sglang:inter_token_latency_seconds_sum", "token_gap_ms", 1000),
    Metric("sglang:token_usage", "kv_cache_pct", 100),
    Metric("sglang:num_retracted_requests_total", "preemptions"),
]

_VLLM_FIRST_TOKENS = "vllm:time_to_first_token_seconds_count"
_TRITON = [
    Metric(_IN_TRITON, "inferences"),
    Metric("nv_inference_pending_request_count", "queued"),
    Metric("nv_inference_request_success", "requests"),
    Metric("nv_inference_request_duration_us", "request_ms", 0.001),
    Metric("nv_inference_queue_duration_us", "queue_ms", 0.001),
    Metric("nv_inference_compute_infer_duration_us", "compute_ms", 0.001),
    Metric("nv_inference_exec_count", "batches"),
    Metric("nv_inference_request_failure", "rejected", where=("reason", "REJECTED")),
    Metric("nv_inference_first_response_histogram_ms_count", "first_tokens", unless=_VLLM_FIRST_TOKENS),
    Metric("nv_inference_first_response_histogram_ms_sum", "first_token_ms", unless=_VLLM_FIRST_TOKENS),
]

METRICS = [*_OWN, *_VLLM, *_SGLANG, *_TRITON]
