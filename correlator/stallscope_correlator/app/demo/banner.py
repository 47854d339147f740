"""Prints the demo's past incidents and what to try, and then each incident as it opens and ends."""

import asyncio
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from stallscope_collector.clock import HOUR
from stallscope_correlator.app.demo import tour
from stallscope_correlator.app.demo.cluster_file import PAST_S, DemoCluster
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts.terminal import STYLES
from stallscope_correlator.incidents.alerts.wording import PHASES, clock, count, duration, one_line
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot

MARK = "[SIMULATED]"
QUERY = "SELECT state, round(sum(gpu_ms) / 3.6e6, 1) AS gpu_hours FROM ledger GROUP BY 1 ORDER BY 2 DESC"
POLL_S = 1


def welcome(demo: DemoCluster, settings: CorrelatorSettings, program: str) -> Iterator[Text]:
    """Print these with `soft_wrap`, so that a command can be copied in one piece."""
    snapshot, data = Snapshot.of(settings.data), f"--data {shlex.quote(str(settings.data))}"
    yield Text(f"Incidents of the past {PAST_S // HOUR} hours:")
    for each in sorted(records.active(snapshot, Incident, 0), key=lambda each: each.start_time or 0):
        yield _line(each, each.start_time or 0, _state(each))
    pages = [("Start here", "/"), *tour.examples(demo, snapshot)]
    yield from _section("In a browser:", [(title, f"http://{settings.listen}{path}") for title, path in pages])
    commands = [
        ("Explain a job", f"{program} explain {tour.running_job(snapshot, tour.UNDERUSED_SLOT)} {data}"),
        ("List incidents", f"{program} incidents --from 1d {data}"),
        ("Find waste", f"{program} report waste {data}"),
        ("Query with SQL", f'psql postgresql://demo@{settings.sql.listen}/stallscope -c "{QUERY}"'),
    ]
    yield from _section("In another terminal:", commands)
    paged = ", ".join(each.name for each in settings.alerts.destinations)
    yield Text(f"\nAlerts go to {paged}." if paged else "\nNobody is paged.") + " Ctrl-C stops it."


async def follow(console: Console, data: Path, since: int) -> None:
    printed = {each.id: each for each in _incidents(data, since)}
    while True:
        await asyncio.sleep(POLL_S)
        current = await asyncio.to_thread(_incidents, data, since)
        for line in changes(printed, current):
            console.print(line, soft_wrap=True)
        since = max([since, *(each.end_time - 3600 for each in current if each.end_time)])
        printed = {each.id: each for each in current}


def changes(printed: dict[str, Incident], current: Sequence[Incident]) -> Iterator[Text]:
    for each in current:
        before = printed.get(each.id)
        if before is None:
            yield _line(each, each.detected_time, "opened")
        elif not each.end_time and (before.cause, before.part) != (each.cause, each.part):
            yield _line(each, each.seen_time, "revised")
        if each.end_time and not (before and before.end_time):
            yield _line(each, each.end_time, _state(each))


def _section(heading: str, rows: Sequence[tuple[str, str]]) -> Iterator[Text]:
    yield Text(f"\n{heading}")
    yield from (Text.assemble((f"  {label:<21}", "bold"), place) for label, place in rows)


def _line(incident: Incident, time: int, state: str) -> Text:
    hit = f"{count(incident.jobs, 'job')} on {count(incident.gpus, 'GPU')}: " if incident.jobs else ""
    cause = f", caused by job {incident.aggressor}" if incident.aggressor else ""
    return Text.assemble(
        (f"{MARK} {clock(time)[11:]} {incident.id} ", "dim"),
        (state, "green" if state != "opened" and incident.end_time else STYLES[incident.severity]),
        one_line(f"  {hit}{incident.summary}{cause}"),
    )


def _state(incident: Incident) -> str:
    if incident.end_time is None:
        return "still open"
    if incident.phase == "recovered":
        return f"resolved, lasted {duration(incident.seen_time - (incident.start_time or 0))}"
    return f"ended ({PHASES[incident.phase].format(merged_into=incident.merged_into)})"


def _incidents(data: Path, since: int) -> list[Incident]:
    return records.active(Snapshot.of(data), Incident, since)
