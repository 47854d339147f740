"""Checks what on-call asks to record about an incident, and makes the records. Pages, API and commands share this."""

import re
import time
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.responses import IncidentNote, NoteKind, Silence
from stallscope_correlator.common.settings.alerts import MIN_DURATION_S
from stallscope_correlator.incidents.alerts.wording import clock
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER

TRUE_CAUSES = (*sorted(MIN_DURATION_S), "none", "other")
"""`none` means that there was no fault."""
LONGEST_SILENCE_S = 30 * 86_400
Text = Annotated[str, msgspec.Meta(max_length=2000)]


class NoteRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    kind: NoteKind = "note"
    text: Text | None = None
    link: Text | None = None
    true_cause: Text | None = None


def note(incident: str, asked: NoteRequest, who: str, now: int) -> IncidentNote:
    text, link, true_cause = ((each or "").strip() or None for each in (asked.text, asked.link, asked.true_cause))
    true_cause = true_cause and true_cause.lower()
    if link and not re.fullmatch(r"https?://[^\s/]+\S*", link, re.IGNORECASE):
        raise UserError("a link must begin with https:// or http://, and have no spaces")
    if asked.kind == "note" and not (text or link):
        raise UserError("a note needs some text or a link")
    if asked.kind == "wrong" and true_cause not in TRUE_CAUSES:
        raise UserError(f"a wrong verdict needs its true cause, which is one of: {', '.join(TRUE_CAUSES)}")
    if asked.kind != "wrong" and true_cause:
        raise UserError("only a wrong verdict has a true cause")
    given = {"text": text, "link": link, "true_cause": true_cause}
    return IncidentNote(
        incident=incident, id=time.time_ns() // 1000, kind=asked.kind, who=who, start_time=now, end_time=now, **given
    )


def notes(snapshot: Snapshot, incidents: Sequence[Incident]) -> dict[str, list[IncidentNote]]:
    """By incident, the oldest first."""
    found: dict[str, list[IncidentNote]] = {each.id: [] for each in incidents}
    since = min((each.start_time or 0 for each in incidents), default=FOREVER - 1)
    for each in sorted(records.active(snapshot, IncidentNote, since - 1), key=lambda each: each.id):
        found.get(each.incident, []).append(each)
    return found


def acknowledged(snapshot: Snapshot, incidents: Sequence[Incident]) -> dict[str, str]:
    """By incident: who acknowledged it last."""
    listed = (each for own in notes(snapshot, incidents).values() for each in own)
    return {each.incident: each.who for each in listed if each.kind == "acknowledged"}


def silences(snapshot: Snapshot, now: int) -> list[Silence]:
    """Those that hold now, the first to end first."""
    return sorted(records.active(snapshot, Silence, now), key=lambda each: (each.end_time, each.name))


def silence_of(snapshot: Snapshot, now: int, kind: str, name: str, cluster: str | None = None) -> Silence | None:
    named = records.active(snapshot, Silence, now, name=name, cluster=cluster)
    return next((each for each in named if each.kind == kind), None)


def silence(snapshot: Snapshot, target: Silence, length_s: int | None, now: int) -> list[Silence]:
    """The records that silence the target for `length_s` from now, in place of any earlier silence. None cancels."""
    earlier = silence_of(snapshot, now, target.kind, target.name, target.cluster)
    ended = [replace(earlier, end_time=now)] if earlier else []
    if length_s is None:
        if not ended:
            raise UserError(f"{target.kind} {target.name} is not silenced")
        return ended
    if not 0 < length_s <= LONGEST_SILENCE_S:
        raise UserError("a silence lasts for up to 30 days")
    return [*ended, replace(target, start_time=now, end_time=now + length_s)]


def described(record: IncidentNote | Silence, now: int) -> str:
    """For the audit log."""
    if isinstance(record, Silence):
        what, end = f"{record.kind} {record.name}", record.end_time or 0
        if end <= now:
            return f"ended the silence of {what}"
        return f"silenced {what} until {clock(end)}: {record.reason or 'no reason given'}"
    what = {"acknowledged": "acknowledged", "note": "added a note to"}.get(record.kind, f"marked as {record.kind}")
    more = " ".join(
        filter(None, [record.true_cause and f"(true cause: {record.true_cause})", record.text, record.link])
    )
    return f"{what} incident {record.incident}" + (f": {more}" if more else "")
