"""Formats the report of `doctor` for a terminal."""

from collections.abc import Iterator
from typing import get_args

from rich.console import RenderableType
from rich.text import Text

from stallscope_correlator.app.doctor import DoctorReport
from stallscope_correlator.app.doctor.causes import Answer, Cause
from stallscope_correlator.app.doctor.result import CheckResult
from stallscope_correlator.incidents.alerts.terminal import table
from stallscope_correlator.incidents.alerts.wording import clock, count, one_line

STYLES = {"problem": "bold red", "warning": "yellow", "unchecked": "dim", "ok": "green"}
ANSWER_STYLES = {"no": "bold red", "partly": "yellow", "unchecked": "dim", "yes": "green"}


def sections(report: DoctorReport) -> Iterator[RenderableType]:
    findings = table(("status", "check", "finding"), map(_finding, report.findings))
    findings.columns[1].no_wrap = True
    yield findings
    if report.causes:
        yield table(("cause", "can it be told?", "not measured"), map(_cause, report.causes))
    problems, warnings = (count(report.count(status), status) for status in ("problem", "warning"))
    yield Text(f"{problems}, {warnings} and {report.count('unchecked')} unchecked at {clock(report.time)}.")


def _finding(finding: CheckResult) -> list[Text]:
    fix = [Text("\nFix: ", "bold"), Text(one_line(finding.fix))] if finding.fix else []
    status = Text(finding.status, STYLES[finding.status])
    return [status, Text(finding.check), Text.assemble(one_line(finding.text), *fix)]


def _cause(cause: Cause) -> list[Text]:
    answers = (
        Text(f"{answer} on {count(len(cause.nodes[answer]), 'node')}", ANSWER_STYLES[answer])
        for answer in get_args(Answer)
        if answer in cause.nodes
    )
    return [Text(cause.cause), Text(", ").join(answers), Text(", ".join(cause.lacks))]
