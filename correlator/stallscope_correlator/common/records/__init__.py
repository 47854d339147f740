"""What is known of jobs, nodes and wiring, as opposed to measured. Each file sets `RECORDS`, and each is one table."""

from typing import ClassVar

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """Something that holds from `start_time` until `end_time`. Fields that end in `_time` are Unix seconds.

    A record replaces the stored one with the same key, with three rules: a field that is None keeps the stored value,
    an empty string clears it, and a record without an end never replaces one that has ended.
    """

    table: ClassVar[str]
    key: ClassVar[tuple[str, ...]]
    anchor: ClassVar[str] = "start_time"
    """The field of the key that holds a time, by which the stored record is found."""
    steers_analysis: ClassVar[bool] = False
    """Whether a change to the past means that the past is analysed again."""

    start_time: int | None = None
    end_time: int | None = None
