"""Renders the pages. Each is one document that fetches nothing else, so it can be saved as it is."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple, get_args

from markdown_it import MarkdownIt
from markupsafe import Markup

from stallscope_collector import __version__, hostlist
from stallscope_correlator.common.records.incidents import Owner, Severity
from stallscope_correlator.common.records.jobs import JobState
from stallscope_correlator.common.settings.alerts import MIN_DURATION_S
from stallscope_correlator.incidents.alerts import message, wording
from stallscope_correlator.incidents.responses import TRUE_CAUSES
from stallscope_correlator.serving import reports
from stallscope_correlator.serving.reports import suggestions, terminal
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.html import templates_of
from stallscope_correlator.serving.web import job, paths, verdict
from stallscope_correlator.serving.web.chart_layout import Chart
from stallscope_correlator.serving.web.listing import DAY_CHOICES


def _read(package: str, name: str) -> str:
    return files(package).joinpath(f"templates/{name}").read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


STYLE = _read(reports.__name__, "style.css") + _read(__package__, "pages.css")
STYLE += "".join(f".is-{state} {{ --state: {colour}; }}\n" for state, colour in COLOURS.items())
REFRESH_SCRIPT = _read(__package__, "refresh.js")
POLICY = (
    f"default-src 'none'; style-src {_hash(STYLE)}; script-src {_hash(REFRESH_SCRIPT)}; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'self'"
)


class PageFrame(NamedTuple):
    """What every page is drawn with, apart from its own data."""

    root: str | None = None
    """It leads from the page's address to the first page. With None, as in a saved file, nothing is linked."""
    sees_all: bool = True
    may_respond: bool = False
    query: Mapping[str, str] = {}
    typed: str = ""
    """What the search box holds."""
    stale: str | None = None
    now: int = 0

    def changed(self, **choices: object) -> str:
        """A link to the same page with some other parameters."""
        return paths.with_query("", **{**self.query, **choices}) or "?"


def render(template: str, frame: PageFrame, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values, frame=frame, root=frame.root)


def _markdown(text: str) -> Markup:
    return Markup(MarkdownIt("commonmark", {"html": False}).enable("table").render(text))


_TEMPLATES = templates_of(__package__)
_TEMPLATES.globals |= {
    "style": Markup(STYLE),
    "refresh_script": Markup(REFRESH_SCRIPT),
    "policy": POLICY,
    "version": __version__,
    "paths": paths,
    "Chart": Chart,
    "blame": job.blame,
    "message_lines": message.lines,
    "suggestions": suggestions,
    "choices": {
        "days": DAY_CHOICES,
        "severity": get_args(Severity),
        "owner": get_args(Owner),
        "cause": [*sorted(MIN_DURATION_S), "unmeasured"],
        "true_cause": TRUE_CAUSES,
        "job_state": get_args(JobState),
    },
}
_TEMPLATES.filters |= {
    "clock": wording.clock,
    "counted": wording.count,
    "duration": terminal.duration,
    "figure": figure,
    "gpu_hours": verdict.gpu_hours,
    "hosts": hostlist.compress,
    "kind": lambda kind: {"gpu": "GPU", "owner": "user", "name": "job name", "nvlink_domain": "NVLink domain"}.get(
        kind, kind.replace("_", " ")
    ),
    "markdown": _markdown,
    "one_line": wording.one_line,
    "outage": wording.outage,
    "signal": wording.signal,
    "sentence": lambda text: text[:1].upper() + text[1:],
    "share": terminal.share,
}
