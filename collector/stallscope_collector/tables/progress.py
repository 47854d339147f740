"""The table of the work that jobs report themselves."""

from stallscope_collector.schema import Row, increase, interval, label, measure


class Progress(Row, table="progress"):
    """The work that a workload itself says it has done. Latencies are sums: divide them by their counts."""

    workload: str | None = label("As in `gpu_holder`.")
    interval_ms: int | None = interval()
    unit: str | None = label("What `done` counts: `tokens`, `samples`, `steps` or `inferences`.")
    done: int | None = increase("Work done. A job that reports now and then shows 0 in between.")
    queued: int | None = measure("Requests that wait for their turn. Null for training.")
    running: int | None = measure("Requests being served, if the server says.")
    requests: int | None = increase("Requests completed.")
    request_ms: int | None = increase("The time that those took, from arrival to completion.")
    queue_ms: int | None = increase("The part of it that they spent in the queue.")
    first_tokens: int | None = increase("Requests that got their first token.")
    first_token_ms: int | None = increase("The time that those waited for it.")
    generated_tokens: int | None = increase("The part of `done` that is output. The rest is prompts.")
    cached_tokens: int | None = increase("The part of `done` that is prompts found in a cache, which cost no work.")
    token_gaps: int | None = increase("Gaps between one output of a request and its next.")
    token_gap_ms: int | None = increase("The length of those. It does not include time in the queue.")
    batches: int | None = increase("Times that the model was run: engine steps, or Triton's executions.")
    compute_ms: int | None = increase("The part of `request_ms` in which the model worked on them.")
    kv_cache_pct: int | None = measure("The share in use of the fullest KV cache.", most=100)
    preemptions: int | None = increase("Running requests that were put back in the queue for lack of KV cache.")
    rejected: int | None = increase("Requests that the server refused because its queue was full.")


ROWS = (Progress,)
