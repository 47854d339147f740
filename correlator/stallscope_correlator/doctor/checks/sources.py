"""Sources that fail, or see only a part. Their own words usually hold the fix."""

from collections.abc import Iterator

from stallscope_correlator.doctor.finding import Finding, Status, UncheckedError, on_nodes
from stallscope_correlator.doctor.installation import Installation

STATUS: dict[str, Status] = {"failing": "problem", "limited": "warning"}


def sources(installation: Installation) -> Iterator[Finding]:
    if not (rows := installation.rows("sources")):
        raise UncheckedError("No agent has just told of its sources.")
    troubled = [row for row in rows if row["status"] in STATUS]
    for row in troubled:
        example = ", for example" if row["details"] > 1 else ""
        text = f"`{row['source']}` is {row['status']}{example}: {row['detail'] or 'it gave no reason'}"
        fix = "Do as it says, and try `stallscope-agent check` there. `enabled = false` switches a source off."
        yield on_nodes(STATUS[row["status"]], text, row["nodes"], fix)
    if sound := sorted({row["source"] for row in rows} - {row["source"] for row in troubled}):
        yield Finding("ok", f"Sound wherever they run: {', '.join(sound)}.")


CHECK = sources
