"""Files that were found damaged or missing."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record


class DamagedFile(Record, frozen=True, kw_only=True):
    """It starts and ends in the second in which the file was set aside."""

    table: ClassVar = "damaged_files"
    key: ClassVar = ("path", "start_time")

    path: str
    table_name: str
    rows: int
    reason: Literal["damaged", "missing"]
    first_time: int
    last_time: int | None
    """The span of its rows. Records that had not ended have no last time."""


RECORDS = (DamagedFile,)
