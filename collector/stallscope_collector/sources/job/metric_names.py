"""The metrics by which jobs, vLLM, SGLang and Triton report their work, and the column that each counts towards."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

Unit = Literal["tokens", "samples", "inferences", "steps"]
"""A job that counts several is measured in the first."""

REPEATING_LABELS = ("tp_rank", "pp_rank", "moe_ep_rank")
"""SGLang's ranks of one replica all report the same requests."""


class ServerMetric(NamedTuple):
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


_OWN = [ServerMetric(f"stallscope_{unit}_total", unit) for unit in ("tokens", "samples", "steps")]

# Triton passes on the metrics of a vLLM behind it, which has seen the same requests.
_IN_TRITON = "nv_inference_count"
_VLLM_GAPS = "vllm:inter_token_latency_seconds_count"
_VLLM = [
    ServerMetric("vllm:prompt_tokens_total", "tokens"),
    ServerMetric("vllm:generation_tokens_total", "tokens"),
    ServerMetric("vllm:generation_tokens_total", "generated_tokens"),
    ServerMetric("vllm:prompt_tokens_cached_total", "cached_tokens"),
    ServerMetric("vllm:num_requests_waiting", "queued"),
    ServerMetric("vllm:num_requests_running", "running"),
    ServerMetric("vllm:e2e_request_latency_seconds_count", "requests", unless=_IN_TRITON),
    ServerMetric("vllm:e2e_request_latency_seconds_sum", "request_ms", 1000, unless=_IN_TRITON),
    ServerMetric("vllm:request_queue_time_seconds_sum", "queue_ms", 1000, unless=_IN_TRITON),
    ServerMetric("vllm:request_inference_time_seconds_sum", "compute_ms", 1000, unless=_IN_TRITON),
    ServerMetric("vllm:iteration_tokens_total_count", "batches", unless=_IN_TRITON),
    ServerMetric("vllm:time_to_first_token_seconds_count", "first_tokens"),
    ServerMetric("vllm:time_to_first_token_seconds_sum", "first_token_ms", 1000),
    ServerMetric(_VLLM_GAPS, "token_gaps"),
    ServerMetric("vllm:inter_token_latency_seconds_sum", "token_gap_ms", 1000),
    ServerMetric("vllm:kv_cache_usage_perc", "kv_cache_pct", 100),
    ServerMetric("vllm:num_preemptions_total", "preemptions"),
    ServerMetric("vllm:admission_rejections_total", "rejected"),
    # The names in older releases.
    ServerMetric("vllm:time_per_output_token_seconds_count", "token_gaps", unless=_VLLM_GAPS),
    ServerMetric("vllm:time_per_output_token_seconds_sum", "token_gap_ms", 1000, unless=_VLLM_GAPS),
    ServerMetric("vllm:gpu_cache_usage_perc", "kv_cache_pct", 100),
]

# SGLang's other counters of tokens move only when a request ends.
_REALTIME = "sglang:realtime_tokens_total"
_ALL_PRIORITIES = "priority", ""
_SGLANG = [
    ServerMetric(_REALTIME, "tokens"),
    ServerMetric(_REALTIME, "generated_tokens", where=("mode", "decode")),
    ServerMetric(_REALTIME, "cached_tokens", where=("mode", "prefill_cache")),
    ServerMetric("sglang:prompt_tokens_total", "tokens", unless=_REALTIME),
    ServerMetric("sglang:generation_tokens_total", "tokens", unless=_REALTIME),
    ServerMetric("sglang:generation_tokens_total", "generated_tokens", unless=_REALTIME),
    ServerMetric("sglang:cached_tokens_total", "cached_tokens", unless=_REALTIME),
    ServerMetric("sglang:num_queue_reqs", "queued", where=_ALL_PRIORITIES),
    ServerMetric("sglang:num_running_reqs", "running", where=_ALL_PRIORITIES),
    ServerMetric("sglang:e2e_request_latency_seconds_count", "requests"),
    ServerMetric("sglang:e2e_request_latency_seconds_sum", "request_ms", 1000),
    ServerMetric("sglang:queue_time_seconds_sum", "queue_ms", 1000),
    ServerMetric("sglang:cuda_graph_passes_total", "batches"),
    ServerMetric("sglang:time_to_first_token_seconds_count", "first_tokens"),
    ServerMetric("sglang:time_to_first_token_seconds_sum", "first_token_ms", 1000),
    ServerMetric("sglang:inter_token_latency_seconds_count", "token_gaps"),
    ServerMetric("sglang:inter_token_latency_seconds_sum", "token_gap_ms", 1000),
    ServerMetric("sglang:token_usage", "kv_cache_pct", 100),
    ServerMetric("sglang:num_retracted_requests_total", "preemptions"),
]

_VLLM_FIRST_TOKENS = "vllm:time_to_first_token_seconds_count"
_TRITON = [
    ServerMetric(_IN_TRITON, "inferences"),
    ServerMetric("nv_inference_pending_request_count", "queued"),
    ServerMetric("nv_inference_request_success", "requests"),
    ServerMetric("nv_inference_request_duration_us", "request_ms", 0.001),
    ServerMetric("nv_inference_queue_duration_us", "queue_ms", 0.001),
    ServerMetric("nv_inference_compute_infer_duration_us", "compute_ms", 0.001),
    ServerMetric("nv_inference_exec_count", "batches"),
    ServerMetric("nv_inference_request_failure", "rejected", where=("reason", "REJECTED")),
    ServerMetric("nv_inference_first_response_histogram_ms_count", "first_tokens", unless=_VLLM_FIRST_TOKENS),
    ServerMetric("nv_inference_first_response_histogram_ms_sum", "first_token_ms", unless=_VLLM_FIRST_TOKENS),
]

METRICS = [*_OWN, *_VLLM, *_SGLANG, *_TRITON]
