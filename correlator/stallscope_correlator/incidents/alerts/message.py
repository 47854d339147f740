"""The text of an incident's alert, with the most urgent facts first."""

from collections.abc import Iterator, Sequence

from stallscope_collector import hostlist
from stallscope_correlator.common.records.responses import IncidentNote
from stallscope_correlator.incidents.alerts.advice import Culprit
from stallscope_correlator.incidents.alerts.facts import AffectedJob, IncidentDetails, NamedJob, PauseComparison
from stallscope_correlator.incidents.alerts.wording import HOLDS, clock, count, duration, one_line, outage, signal

MOST_LISTED = 5
LONGEST_LINE = 600
NOTE_LABELS = {"acknowledged": "Acknowledged", "note": "Note", "right": "Marked right", "wrong": "Marked wrong"}


def text(details: IncidentDetails) -> str:
    return f"{details.headline}\n{body(details)}"


def body(details: IncidentDetails) -> str:
    return "\n".join(f"{label}: {line}" for label, line in lines(details))


def lines(details: IncidentDetails) -> list[tuple[str, str]]:
    """All that follows the headline, as labels and lines. A command or a link is never cut short."""
    facts = [(label, _shortened(one_line(line), LONGEST_LINE)) for label, line in _facts(details) if line]
    advice = details.advice
    steps = [("Confirm", advice.confirm), ("Action", one_line(advice.action)), ("Run", advice.command or "")]
    steps += [("After the repair", advice.resume or "")]
    pending = details.incident.phase not in ("recovered", "withdrawn", "merged") or advice.resume
    links = {"runbook": f"alerts/runbooks/{details.runbook}.md"} | details.links
    return [
        *facts,
        *((label, line) for label, line in steps if line and pending),
        *((name.title(), links[name]) for name in ("dashboard", "incident", "runbook") if name in links),
    ]


def _facts(details: IncidentDetails) -> Iterator[tuple[str, str]]:
    incident = details.incident
    cause = "telemetry is lost" if incident.cause == "unmeasured" else incident.cause
    sure = "reported by the part itself" if incident.risks else "measured"
    yield "Cause", f"{cause} ({sure if incident.confidence is None else f'confidence {incident.confidence:.2f}'})"
    yield "For", f"{incident.owner} ({incident.severity}, incident {incident.id})"
    yield "Not sent", HOLDS.get(incident.held or "", "")
    unnamed = "the job itself" if incident.owner == "user" else "cannot tell which part"
    yield "Culprit", _culprit(details.culprit) if details.culprit else unnamed
    yield "Node", outage(details.outage) if details.outage else ""
    yield "Caused by", _named(details.aggressor, details.aggressor.team) if details.aggressor else ""
    if details.pauses:
        yield "No progress", _pauses(details.jobs[0], details.pauses)
    for line in incident.evidence:
        is_in_culprit = line.startswith("PCI address: ") and details.culprit and details.culprit.pci_address
        yield "Evidence", "" if is_in_culprit else line
    yield "Ruled out as the main cause", ", ".join(incident.ruled_out)
    yield "Not measured", ", ".join(map(signal, incident.not_measured))
    yield "Jobs", _some([_named(each, count(each.gpus, "GPU")) for each in details.jobs])
    if len(details.jobs) > MOST_LISTED:
        yield "Owners", _some(list(dict.fromkeys(each.owner for each in details.jobs if each.owner)), most=20)
    if incident.jobs:
        cost = "" if details.cost is None else f", costing {details.cost:,.2f} {details.currency}".rstrip()
        yield "Lost" if incident.end_time else "Lost so far", f"{incident.lost_gpu_seconds / 3600:,.2f} GPU-hours{cost}"
    if incident.part:
        before = [f"{each.id} ({each.cause}, {clock(each.start_time)})" for each in details.earlier]
        yield "Earlier on this part", _some(before, most=3) or "none"
    for each in details.notes[-MOST_LISTED:]:
        yield NOTE_LABELS[each.kind], _note(each)


def _note(note: IncidentNote) -> str:
    said = " ".join(filter(None, [note.true_cause and f"the true cause is {note.true_cause}.", note.text, note.link]))
    return f"by {note.who} at {clock(note.start_time or 0)}" + (f": {said}" if said else "")


def _culprit(culprit: Culprit) -> str:
    named = f"{culprit.kind.replace('_', ' ').replace('gpu', 'GPU').replace('nvlink', 'NVLink')} {culprit.name}"
    place = "on" if culprit.kind in ("gpu", "job") else "seen from"
    facts = [
        f"{place} {hostlist.compress(culprit.nodes)}"
        if culprit.nodes and culprit.kind not in ("node", "nodes", "port")
        else None,
        culprit.model,
        culprit.serial and f"serial {culprit.serial}",
        culprit.pci_address and f"PCI {culprit.pci_address}",
    ]
    return ", ".join(filter(None, [named, *facts]))


def _pauses(job: AffectedJob, pauses: PauseComparison) -> str:
    hung = f"{duration(pauses.hung_s)} in job {job.shown_as or job.job}"
    if pauses.usual_s is None or pauses.longest_s is None:
        return f"{hung}; no earlier checkpoint was seen to compare with"
    usual = f"it usually pauses for {duration(pauses.usual_s)}, and at most {duration(pauses.longest_s)}"
    return f"{hung}; {usual} ({count(pauses.checkpoints, 'earlier checkpoint')})"


def _named(job: NamedJob, more: str | None) -> str:
    facts = [job.name and f'"{_shortened(job.name, 60)}"', job.owner, more]
    return f"{job.shown_as or job.job} ({', '.join(filter(None, facts))})"


def _some(items: Sequence[str], most: int = MOST_LISTED) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _shortened(line: str, most: int) -> str:
    return line if len(line) <= most else f"{line[: most - 1]}…"
