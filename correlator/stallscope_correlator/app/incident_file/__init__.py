"""An incident file: the rows around one incident, with names replaced, for a bug report. `replay` takes it.

It is a zip archive of `incident.json` and one `TABLE.parquet` for each table. See docs/formats.md.
"""

import msgspec

VERSION = 1
HEADER = "incident.json"
RECORD_TABLES = ("jobs", "grants", "node_states", "wiring", "parts")


class IncidentFileHeader(msgspec.Struct, frozen=True):
    version: int
    release: str = ""
    cause: str = ""
    true_cause: str | None = None
    """If the verdict was marked wrong."""
    start_time: int = 0
    nodes_left_out: int = 0
