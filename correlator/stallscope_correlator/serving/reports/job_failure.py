"""Says what ended a job that failed, by the rules of the `failed_jobs` view."""

import msgspec

from stallscope_correlator.incidents.alerts.wording import clock, one_line
from stallscope_correlator.serving.reports.attempts import IS_THE_ATTEMPT, FoundAttempt
from stallscope_correlator.store.database import Connection, as_dicts

ENDINGS = {
    "failed": "failed",
    "requeued": "was requeued",
    "timeout": "ran out of time",
    "node_fail": "lost a node",
    "out_of_memory": "ran out of memory",
}


class JobFailure(msgspec.Struct, frozen=True):
    state: str
    blame: str
    end_time: int
    gpu_hours: float | None
    preceded_by: str | None
    node: str | None
    part_kind: str | None
    part: str | None

    @property
    def sentence(self) -> str:
        ending = f"{ENDINGS[self.state]} at {clock(self.end_time)}"
        sign = self._sign
        if self.blame == "infrastructure":
            ran = f" It had run for {self.gpu_hours:,.1f} GPU-hours." if self.gpu_hours else ""
            return f"A fault of the cluster ended it{f': {sign}' if sign else ''}. It {ending}.{ran}"
        if self.blame == "job":
            return f"It {ending}{f', after {sign}' if sign else ''}. No fault of the cluster was seen."
        if sign:
            return f"It {ending}. Just before: {sign}. It is not known whether the job or the cluster was at fault."
        return f"It {ending}. It is not known why."

    @property
    def _sign(self) -> str:
        """What came before. The summary of a stall may already say that it hung, and where."""
        sign = (self.preceded_by or "").removeprefix("hang: ")
        is_placed = not self.node or self.node in sign.replace(",", " ").split()
        return one_line(sign if is_placed or not sign else f"{sign} on {self.node}")


def load(views: Connection, attempt: FoundAttempt) -> JobFailure | None:
    if attempt.state not in ENDINGS or attempt.until is None:
        return None
    # The view itself would judge every failed job of all time.
    query = f"""
        WITH watched AS (
            SELECT count(DISTINCT node) AS watched_nodes FROM _files_ledger($until - 120, $until)
            WHERE {IS_THE_ATTEMPT} AND state <> 'unmeasured' AND time > to_timestamp($until - 120)
        )
        SELECT
            state, coalesce(blame, if(state <> 'requeued' AND watched_nodes >= nodes, 'job', 'unknown')) AS blame,
            epoch(end_time)::BIGINT AS end_time, gpu_hours, preceded_by, node, part_kind, part
        FROM _failures($until::BIGINT * 1000 - 1000, $until::BIGINT * 1000), watched
        WHERE {IS_THE_ATTEMPT}"""
    rows = as_dicts(views.execute(query, attempt.key | {"until": attempt.until}))
    return JobFailure(**rows[0]) if rows else None
