"""Checks that the disk has room for the data directory, now and once raw rows have reached their retention."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult
from stallscope_correlator.incidents.alerts.wording import clock
from stallscope_correlator.store.schemas import TELEMETRY

GIB, DAY = 2**30, 86_400
LEAST_FREE_GIB = 1
SHORTEST_SAMPLE_S = 3600
FIX = "Give it more room, or lower `raw_days` or `disk_budget_gib` under [correlator.retention]."


def disk(installation: Installation) -> Iterator[CheckResult]:
    retention, bucket = installation.settings.retention, installation.settings.bucket
    days = min(retention.raw_days, bucket.local_days) if bucket.url else retention.raw_days
    free_gib = installation.free_bytes(installation.snapshot.folder) / GIB
    free = f"{free_gib:,.1f} GiB are free for {installation.snapshot.folder}"
    if free_gib < LEAST_FREE_GIB:
        yield CheckResult("problem", f"Only {free}.", FIX)
    elif raw := _raw_rows(installation):
        held_gib, daily_gib = raw
        growth = f"{free}, and raw rows take about {daily_gib:,.2f} GiB a day"
        if min(daily_gib * days, retention.disk_budget_gib) - held_gib > free_gib:
            yield CheckResult("warning", f"{growth}: it will be full in {free_gib / daily_gib:,.1f} days.", FIX)
        else:
            yield CheckResult("ok", f"{growth}.")
    else:
        yield CheckResult("ok", f"{free}. An hour of rows will show how fast it fills.")
    for removal in installation.snapshot.manifest.removals:
        if removal.reason == "disk_budget" and removal.time > installation.now - DAY:
            text = f"Raw rows up to {clock(removal.before)} went early, to keep within the budget."
            yield CheckResult("warning", text, "Raise `disk_budget_gib`, or lower `raw_days` to match it.")


def _raw_rows(installation: Installation) -> tuple[float, float] | None:
    """The GiB that they take, and that a day of them does. Those kept for an incident have no steady rate."""
    snapshot = installation.snapshot
    raw = (each for table in TELEMETRY.keys() - {"event"} for each in snapshot.files(table))
    parts = [each for each in raw if each.stage != "kept" and snapshot.manifest.is_local(each)]
    span_s = max((each.last for each in parts), default=0) - min((each.first for each in parts), default=0)
    if span_s < SHORTEST_SAMPLE_S:
        return None
    paths = (snapshot.folder / each.path for each in parts)
    held_gib = sum(path.stat().st_size for path in paths if path.exists()) / GIB
    return held_gib, held_gib * DAY / span_s


CHECK = disk
