"""Records of what people do about incidents: notes, acknowledgements, feedback on verdicts, and silences."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record

NoteKind = Literal["acknowledged", "note", "right", "wrong"]


class IncidentNote(Record, frozen=True, kw_only=True):
    """It starts and ends in one second, and is never changed."""

    table: ClassVar = "incident_notes"
    key: ClassVar = ("incident", "id", "start_time")

    incident: str
    id: int
    """It rises with each note, so it orders the notes of one second."""
    kind: NoteKind
    """`right` and `wrong` judge the verdict. The last of them counts."""
    who: str
    text: str | None = None
    link: str | None = None
    true_cause: str | None = None
    """Of a verdict that is `wrong`."""


class Silence(Record, frozen=True, kw_only=True):
    """No alert fires for this job, part or incident. Its end is the planned one, until it is cancelled."""

    table: ClassVar = "silences"
    key: ClassVar = ("kind", "name", "cluster", "start_time")

    kind: str
    """`job`, `incident`, or a kind of part."""
    name: str
    cluster: str | None = None
    """Of a job."""
    who: str
    reason: str | None = None


RECORDS = IncidentNote, Silence
