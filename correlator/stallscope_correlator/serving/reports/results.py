"""Loads stalls and the ledger as plain values. This is what `replay --json` prints."""

import msgspec

from stallscope_correlator.incidents.evidence import beyond_summary
from stallscope_correlator.serving.reports.attempts import IS_THE_ATTEMPT, FoundAttempt
from stallscope_correlator.store.database import Connection
from stallscope_correlator.store.manifest import FOREVER


class StallRow(msgspec.Struct):
    job: str
    cause: str
    start: int
    end: int
    detected: int
    ongoing: bool
    lost_fraction: float
    lost_gpu_seconds: float
    confidence: float
    summary: str
    culprits: list[str]
    evidence: list[str]
    not_measured: list[str]
    cluster: str | None
    attempt: int | None
    gpus: int | None
    part_kind: str | None
    part: str | None
    aggressor: str | None
    id: str | None = None
    chronic: bool | None = None

    @property
    def shown_evidence(self) -> list[str]:
        return beyond_summary(self.evidence, self.summary)


class UnreadSource(msgspec.Struct):
    node: str
    source: str
    status: str
    detail: str | None


class Results(msgspec.Struct):
    stalls: list[StallRow]
    gpu_seconds: dict[str, float]
    blind_spots: list[UnreadSource]
    chronic_gpu_seconds: dict[str, float] = {}
    """The part of `gpu_seconds` that is chronic."""


def results(views: Connection, attempt: FoundAttempt | None = None) -> Results:
    """Those of one attempt, or of all."""
    chosen, key = (IS_THE_ATTEMPT, attempt.key) if attempt else ("true", {})
    span = {"since": (attempt and attempt.since) or 0, "until": (attempt and attempt.until) or FOREVER}
    # An attempt that still runs has rows beyond its last sighting.
    used = f"usage(to_timestamp($since // 60 * 60), to_timestamp($until + 3600)) WHERE {chosen}"
    stalls = views.execute(
        f"""SELECT job, cause, epoch(start_time)::BIGINT, epoch(end_time)::BIGINT, epoch(detected_time)::BIGINT,
            {", ".join(StallRow.__struct_fields__[5:])}
        FROM stalls WHERE {chosen} ORDER BY start_time, job""",
        key,
    ).fetchall()
    ledger = views.execute(
        f"SELECT state, sum(gpu_ms) / 1000 AS seconds, sum(gpu_ms) FILTER (chronic) / 1000 FROM {used} "
        "GROUP BY state ORDER BY seconds DESC, state",
        key | span,
    ).fetchall()
    on_its_nodes = f"AND short_name(node) IN (SELECT short_name(node) FROM {used})" if attempt else ""
    blind_spots = views.execute(
        f"""SELECT DISTINCT node, source, status, detail FROM source_health
        WHERE status IN ('limited', 'failing') AND time BETWEEN to_timestamp($since) AND to_timestamp($until)
            {on_its_nodes}
        ORDER BY ALL""",
        key | span,
    ).fetchall()
    return Results(
        stalls=[StallRow(*row) for row in stalls],
        gpu_seconds={state: seconds for state, seconds, _ in ledger},
        blind_spots=[UnreadSource(*row) for row in blind_spots],
        chronic_gpu_seconds={state: seconds for state, _, seconds in ledger if seconds},
    )
