"""What `stallscope explain` prints: one job's verdict, timeline, stalls and ledger."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from stallscope_collector import hostlist
from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.security.viewer import OPERATOR, Viewer
from stallscope_correlator.incidents.alerts.facts import NamedJob
from stallscope_correlator.incidents.redaction import without_other_jobs
from stallscope_correlator.serving.reports import (
    aggressors,
    efficiency,
    job_failure,
    overload,
    results,
    suggestions,
    timeline,
)
from stallscope_correlator.serving.reports.attempts import IS_THE_ATTEMPT, FoundAttempt
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.results import Results, StallRow
from stallscope_correlator.serving.reports.terminal import duration, gpu_time, share, text
from stallscope_correlator.store.database import Connection

NOT_LOST = ("working", "underused", "startup", "unmeasured")
NO_VERDICT = "No verdict: its GPUs were not read, or were shared in a way that hides each job's work."
IMPORTED = "Judged from the history in Prometheus. Shorter stalls, and what its processes did, were not measured."
MOST_STALLS = 12
MOST_NAMES = 8
LONGEST_HOST_LIST = 60
BAR_WIDTH = 40
INDENT = " " * len("00:00:00  ")


def explain(
    views: Connection, attempt: FoundAttempt, width: int, others: Sequence[FoundAttempt] = (), viewer: Viewer = OPERATOR
) -> RenderableType:
    found = results.results(views, attempt)
    if not viewer.sees_all:
        found.stalls = [*map(without_other_jobs, found.stalls)]
    [(nodes, first, last, finest_s, imported)] = views.execute(
        f"""SELECT
            (SELECT list(DISTINCT node ORDER BY node) FILTER (node IS NOT NULL) FROM (
                SELECT node FROM stored.ledger WHERE {IS_THE_ATTEMPT}
                UNION SELECT node FROM grants WHERE {IS_THE_ATTEMPT}
            )),
            epoch(min(time)), max(epoch(time) + seconds), max(seconds),
            EXISTS (FROM stored.ledger_hours WHERE settled < 0 AND {IS_THE_ATTEMPT})
        FROM ({timeline.MOMENTS})""",
        attempt.key,
    ).fetchall()
    title = (
        "[SIMULATED] " * (attempt.cluster == SIMULATED)
        + f"Job {attempt.shown_as or attempt.job}"
        + (f" on {_some(nodes)}" if nodes else "")
    )
    chart: list[RenderableType] = []
    if first is None:
        first, last = attempt.since, attempt.until
    else:
        chart = [timeline.draw(views, attempt, int(first), int(last), width, finest_s), ""]
    if first is not None and last is not None:
        title += f", {_moment(first):%Y-%m-%d %H:%M:%S} to {_clock(last, first)} UTC ({duration(last - first)})"
    heading = [text(title, "bold"), *_record(attempt, others)]
    if failure := job_failure.load(views, attempt):
        heading.append(text(failure.sentence, "bold red" if failure.blame == "infrastructure" else ""))
    if not found.gpu_seconds:
        return Group(*heading, Text("It has held no GPU."))
    details: list[RenderableType] = [
        *chart,
        *_stalls(found.stalls, first, aggressors.load(views, found.stalls)),
        _ledger(found.gpu_seconds),
        *([Text(), Text(measured.sentence)] if (measured := efficiency.load(views, attempt)) else []),
        *_unread_sources(found),
        *([Text(), Text(IMPORTED, "dim")] if imported else []),
        Text(f"\n{suggestions.HEADING}:", "bold"),
        *map(
            Text,
            suggestions.lines(
                found.gpu_seconds, suggestions.suggest(found.gpu_seconds, found.chronic_gpu_seconds, found.stalls)
            ),
        ),
    ]
    overloaded = [text(" ".join(said), "bold")] if (said := overload.sentences(views, attempt, nodes or [])) else []
    return Group(*heading, _verdict(found.gpu_seconds), *overloaded, "", *details)


def _record(attempt: FoundAttempt, others: Sequence[FoundAttempt]) -> Iterator[Text]:
    """What the scheduler says of it."""
    facts = {name: getattr(attempt, name) for name in ("name", "owner", "team", "cluster", "state")}
    if attempt.cluster:
        yield text(", ".join(f"{name} {value}" for name, value in facts.items() if value), "dim")
    if numbers := [str(each.attempt) for each in others if each.attempt]:
        yield text(
            f"This is attempt {attempt.attempt}. For another, add --attempt with {', '.join(numbers[:MOST_NAMES])}.",
            "dim",
        )


def not_begun(unmeasured: float) -> str:
    return "It did not compute in the time that was measured." if unmeasured else "It has not begun to compute."


def _verdict(gpu_seconds: dict[str, float]) -> Text:
    total, unmeasured = sum(gpu_seconds.values()), gpu_seconds.get("unmeasured", 0)
    lost = {state: seconds for state, seconds in gpu_seconds.items() if state not in NOT_LOST}
    if unmeasured == total:
        return Text(NO_VERDICT)
    if lost:
        causes = (Text(f"{state} {share(each / total)}", COLOURS.get(state, "")) for state, each in lost.items())
        verdict = (
            Text(f"Lost {share(sum(lost.values()) / total)} of {gpu_time(total)}: ") + Text(", ").join(causes) + "."
        )
    else:
        verdict = Text(
            f"No stall in {gpu_time(total)}."
            if gpu_seconds.keys() & {"working", "underused"}
            else not_begun(unmeasured)
        )
    if suggestions.is_notable("underused", underused := gpu_seconds.get("underused", 0) / total):
        verdict += Text(f" Its GPUs were underused for {share(underused)}.")
    return verdict + (f" {share(unmeasured / total).capitalize()} was not measured." if unmeasured else "")


def _stalls(stalls: list[StallRow], job_start: float, causing: dict[str, NamedJob]) -> Iterator[RenderableType]:
    costliest = sorted(stalls, key=lambda stall: -stall.lost_gpu_seconds)[:MOST_STALLS]
    for stall in sorted(costliest, key=lambda stall: stall.start):
        length = duration(stall.end - stall.start) + (" so far" if stall.ongoing else "")
        yield Text.assemble(
            f"{_clock(stall.start, job_start)}  ",
            (stall.cause, f"bold {COLOURS.get(stall.cause, '')}"),
            text(f"  {stall.summary}"),
            f": {stall.lost_fraction:.0%} lost for {length}",
        )
        notes = [f"confidence {stall.confidence:.0%}"]
        notes += ["chronic: no part is shown to be at fault"] if stall.chronic else []
        notes += [f"not measured: {', '.join(stall.not_measured)}"] if stall.not_measured else []
        notes += [f"seen on {_some(stall.culprits)}"] if stall.culprits else []
        yield from (text(INDENT + line) for line in stall.shown_evidence)
        if stall.aggressor:
            yield text(f"{INDENT}caused by {aggressors.named(stall.aggressor, causing.get(stall.aggressor))}")
        yield text(INDENT + "; ".join(notes), "dim") + "\n"
    if len(stalls) > len(costliest):
        yield Text(f"{len(stalls) - len(costliest)} smaller stalls are left out; the `stalls` view has them all.\n")


def _ledger(gpu_seconds: dict[str, float]) -> Table:
    total = sum(gpu_seconds.values())
    table = Table("State", box=None, pad_edge=False)
    table.add_column("GPU-seconds", justify="right")
    table.add_column("Share", justify="right")
    table.add_column()
    for state, seconds in gpu_seconds.items():
        bar = Text("█" * round(seconds / total * BAR_WIDTH), COLOURS.get(state, ""))
        table.add_row(state, f"{seconds:,.0f}", f"{seconds / total:.0%}", bar)
    return table


def _unread_sources(found: Results) -> Iterator[RenderableType]:
    nodes: dict[str, list[str]] = {}
    for spot in found.blind_spots:
        nodes.setdefault(f"{spot.source} was {spot.status}: {spot.detail}", []).append(spot.node)
    if nodes:
        yield ""
    for trouble, where in list(nodes.items())[:MOST_NAMES]:
        yield text(f"On {_some(where)}, {trouble}", "dim")


def _some(names: list[str]) -> str:
    if len(listed := hostlist.compress(names)) <= LONGEST_HOST_LIST:
        return listed
    return ", ".join(names[:MOST_NAMES]) + (f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else "")


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _clock(seconds: float, job_start: float) -> str:
    """The date is given only when it is not the job's first."""
    same_day = _moment(seconds).date() == _moment(job_start).date()
    return f"{_moment(seconds):%H:%M:%S}" if same_day else f"{_moment(seconds):%Y-%m-%d %H:%M:%S}"
