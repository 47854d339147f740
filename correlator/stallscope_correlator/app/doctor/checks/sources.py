"""Checks for sources that fail or are limited. Their messages usually say what to do."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor.installation import Installation, Row
from stallscope_correlator.app.doctor.result import CheckResult, Status, UncheckedError, on_nodes

STATUS: dict[str, Status] = {"failing": "problem", "limited": "warning"}
FIX = "Do as it says, and try `stallscope-agent check` there. The view `sources` lists each."


def sources(installation: Installation) -> Iterator[CheckResult]:
    if not (rows := installation.rows("sources")):
        raise UncheckedError("No agent has just told of its sources.")
    troubled = [row for row in rows if row["status"] in STATUS]
    for row in troubled:
        yield on_nodes(STATUS[row["status"]], _trouble(row), row["nodes"], FIX)
    if sound := sorted({row["kind"] for row in rows} - {row["kind"] for row in troubled}):
        yield CheckResult("ok", f"Sound wherever they run: {', '.join(sound)}.")


def _trouble(row: Row) -> str:
    first, status = row["first"], row["status"]
    reason = first["detail"] or "it gave no reason"
    if row["devices"] > 1:
        return f"`{row['kind']}` is {status} for {row['devices']:,} devices, such as `{first['source']}`: {reason}"
    example = f", for example on {first['node']}" if row["details"] > 1 else ""
    return f"`{first['source']}` is {status}{example}: {reason}"


CHECK = sources
