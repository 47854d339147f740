"""The tables of the agent's own health, and that of its sources."""

from stallscope_collector.schema import Row, increase, label, measure, total


class SourceHealth(Row, table="source_health"):
    """Each source, when its health changes and every 30 seconds."""

    source: str | None = label("Name.")
    status: str | None = label("`ok`, `limited` (part is out of sight), `absent` (nothing here) or `failing`.")
    detail: str | None = label("What cannot be seen, and why.")
    dropped_values: int | None = increase("Impossible values dropped since the previous row.")


class AgentHealth(Row, table="agent"):
    """The agent itself, once in each batch."""

    version: str | None = label("The agent's version.")
    clock_offset_ms: int | None = measure("How far the node's clock is behind the correlator's.", least=-(2**53))
    spooled_batches: int | None = measure("Batches that wait to be sent.")
    lost_batches_total: int | None = total("Batches dropped, damaged or refused since the agent started.")


ROWS = SourceHealth, AgentHealth
