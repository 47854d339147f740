"""Renders the pages. Each is one document that runs no script and fetches nothing, so it can be saved as it is."""

import base64
import hashlib
from importlib.resources import files
from urllib.parse import quote, urlencode

from markdown_it import MarkdownIt
from markupsafe import Markup

from stallscope_collector import __version__, hostlist
from stallscope_correlator.incidents.alerts import message, wording
from stallscope_correlator.serving import reports
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.html import templates_of
from stallscope_correlator.serving.web import verdict
from stallscope_correlator.serving.web.chart_layout import Chart
from stallscope_correlator.serving.web.incident import IncidentPage
from stallscope_correlator.serving.web.job import JobPage, blame
from stallscope_correlator.serving.web.overview import Overview

STYLE = "".join(
    files(package).joinpath(path).read_text(encoding="utf-8")
    for package, path in ((reports.__name__, "templates/style.css"), (__package__, "templates/pages.css"))
) + "".join(f".is-{state} {{ --state: {colour}; }}\n" for state, colour in COLOURS.items())
_STYLE_HASH = base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()
POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; base-uri 'none'; form-action 'self'"


def overview(page: Overview, root: str) -> str:
    """`root` leads from a page's address to the first page. With None, as in a saved file, nothing is linked."""
    return _render("overview", root, page=page)


def incident(page: IncidentPage, root: str | None) -> str:
    facts: dict[str, list[str]] = {}
    for label, line in message.lines(page):
        facts.setdefault(label, []).append(line)
    return _render("incident", root, page=page, facts=facts, chart=Chart(page.layers))


def job(page: JobPage, root: str | None) -> str:
    return _render("job", root, page=page, blame=blame(page), chart=page.layers and Chart(page.layers))


def runbook(markdown: str, root: str) -> str:
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown)
    return _render("runbook", root, body=Markup(body))


def refusal(title: str, reason: str, root: str) -> str:
    return _render("refusal", root, title=title, reason=reason)


def job_path(job: str, **choices: object) -> str:
    """A slash stays one, as proxies decode `%2F`. An id that a browser would tidy up as a path goes in the query."""
    given = {name: value for name, value in choices.items() if value is not None}
    if {"", ".", ".."} & set(job.split("/")):
        return f"jobs?{urlencode({'job': job} | given)}"
    return f"jobs/{quote(job)}?{urlencode(given)}".removesuffix("?")


def _render(template: str, root: str | None, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values, root=root)


_TEMPLATES = templates_of(__package__)
_TEMPLATES.globals |= {"style": Markup(STYLE), "policy": POLICY, "version": __version__, "job_path": job_path}
_TEMPLATES.filters |= {
    "clock": wording.clock,
    "counted": wording.count,
    "duration": terminal.duration,
    "figure": figure,
    "gpu_time": terminal.gpu_time,
    "hosts": hostlist.fold,
    "one_line": wording.one_line,
    "sentence": lambda text: text[:1].upper() + text[1:],
    "share": verdict.share,
}
