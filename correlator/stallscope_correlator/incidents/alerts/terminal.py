"""Shows incidents in a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.incidents.alerts import message
from stallscope_correlator.incidents.alerts.facts import IncidentDetails
from stallscope_correlator.incidents.alerts.wording import clock, one_line

STYLES = {"critical": "bold red", "warning": "yellow", "notice": "cyan"}


def full_message(details: IncidentDetails) -> RenderableType:
    """Print it with `soft_wrap`, so that a command can be copied in one piece."""
    lines = (Text.assemble((f"{label}: ", "bold"), line) for label, line in message.lines(details))
    return Group(Text(details.headline, STYLES[details.incident.severity]), *lines)


def incident_table(incidents: Sequence[Incident]) -> Table:
    def row(each: Incident) -> list[Text]:
        state = each.phase.replace("_", " ") + (f" (held: {each.held})" if each.held else "")
        mark = "[SIMULATED] " if each.cluster == SIMULATED else ""
        start = clock(each.start_time or 0).removesuffix(" UTC")
        plain = (
            each.owner,
            start,
            state,
            f"{each.gpus:,}",
            f"{each.jobs:,}",
            f"{each.lost_gpu_seconds / 3600:,.2f}",
            one_line(mark + each.summary),
        )
        return [Text(each.id), Text(each.severity, STYLES[each.severity]), *map(Text, plain)]

    return table(
        ("incident", "severity", "for", "since (UTC)", "state", "GPUs", "jobs", "GPU-h lost", "what"),
        map(row, incidents),
    )


def table(names: Sequence[str], rows: Iterable[Sequence[Text]]) -> Table:
    """The last column takes the width that is left."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in names:
        made.add_column(name, justify="right" if name in ("GPUs", "jobs", "GPU-h lost") else "left", overflow="fold")
        made.columns[-1].no_wrap = name == names[0]
    for row in rows:
        made.add_row(*row)
    return made
