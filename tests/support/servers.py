"""A constructed inference server: a queue in front of continuous batching, and the metrics page of each product."""

from collections import Counter

from stallscope_collector.sources.job.progress_meter import ProgressMeter
from stallscope_collector.tables.progress import Progress
from tests.support.scenes import WORKLOAD

MOST_RUNNING, PROMPT_TOKENS, OUTPUT_TOKENS = 64, 500, 100
STEP_MS, STEP_MS_PER_REQUEST = 10, 0.15
CAPACITY = MOST_RUNNING * 1000 / (STEP_MS + STEP_MS_PER_REQUEST * MOST_RUNNING) / OUTPUT_TOKENS
"""Requests a second."""
TICKS = 20

_LATENCIES = {
    "e2e_request_latency_seconds_count": "requests",
    "e2e_request_latency_seconds_sum": "request_s",
    "time_to_first_token_seconds_count": "started",
    "time_to_first_token_seconds_sum": "first_token_s",
    "inter_token_latency_seconds_count": "tokens",
    "inter_token_latency_seconds_sum": "gap_s",
    "prompt_tokens_total": "prompt_tokens",
    "generation_tokens_total": "tokens",
}
_VLLM = {
    "num_requests_waiting": "queued",
    "num_requests_running": "running",
    "request_queue_time_seconds_sum": "queue_s",
}
_SGLANG = {"num_queue_reqs": "queued", "num_running_reqs": "running", "queue_time_seconds_sum": "queue_s"}
_TRITON = {"count": "requests", "request_success": "requests", "pending_request_count": "queued"}
_TRITON |= {f"{name}_duration_us": f"{name}_us" for name in ("request", "queue", "compute_infer")}
PRODUCTS = {
    "vllm": {f"vllm:{name}": value for name, value in (_LATENCIES | _VLLM).items()},
    "sglang": {f"sglang:{name}": value for name, value in (_LATENCIES | _SGLANG).items()},
    "triton": {f"nv_inference_{name}": value for name, value in _TRITON.items()},
}


def serving(product, scene, demand, slowness=lambda second: 1):
    """The scene with the rows that the agent makes of the page. `demand` gives each second's share of capacity."""
    meter, server = ProgressMeter(WORKLOAD, {}), Counter()
    for second, rows in enumerate(scene):
        for _ in range(TICKS):
            _tick(server, demand(second) * CAPACITY, slowness(second))
        values = {name: server[name] if name.endswith("_s") else round(server[name]) for name in server}
        page = "".join(f"{metric} {values[name]}\n" for metric, name in PRODUCTS[product].items())
        yield [*rows, *(each for each in meter.read({"8000": page}, 1000 * second) if isinstance(each, Progress))]


def _tick(server, arriving, slowness):
    step_s = (STEP_MS + STEP_MS_PER_REQUEST * server["running"]) * slowness / 1000
    tokens = server["running"] / step_s / TICKS
    done = tokens / OUTPUT_TOKENS
    started = min(server["queued"] + arriving / TICKS, MOST_RUNNING - server["running"] + done)
    queue_s, model_s = server["queued"] / TICKS, server["running"] / TICKS
    server.update(queued=arriving / TICKS - started, running=started - done, requests=done, started=started)
    server.update(tokens=tokens, prompt_tokens=started * PROMPT_TOKENS, gap_s=model_s)
    server.update(queue_s=queue_s, request_s=queue_s + model_s, first_token_s=queue_s + started * 10 * step_s)
    server.update(queue_us=queue_s * 1e6, compute_infer_us=model_s * 1e6, request_us=(queue_s + model_s) * 1e6)
