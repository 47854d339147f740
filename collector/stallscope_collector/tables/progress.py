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


ROWS = (Progress,)
