"""Checks an installation from the correlator's host, for `stallscope doctor`.

It changes nothing and pages nobody. Each file in `checks/` sets `CHECK`: a function that is named for its subject,
takes the `Installation` and yields findings.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import get_args

import duckdb
import msgspec

from stallscope_collector import plugins
from stallscope_collector.errors import UserError
from stallscope_correlator.app.doctor import causes, checks
from stallscope_correlator.app.doctor.causes import Cause
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, Status, UncheckedError

Check = Callable[[Installation], Iterable[CheckResult]]
_EXPECTED_ERRORS = UserError, OSError, duckdb.Error


class DoctorReport(msgspec.Struct):
    time: int
    findings: list[CheckResult]
    causes: list[Cause]

    def count(self, status: Status) -> int:
        return sum(finding.status == status for finding in self.findings)


def run_checks(installation: Installation) -> DoctorReport:
    """The worst findings come first."""
    found = [each for check in plugins.collect(checks.__name__, "CHECK") for each in findings(check, installation)]
    try:
        coverage = causes.coverage(installation.signals, installation.scraped_signals)
    except (UncheckedError, *_EXPECTED_ERRORS):  # The check of signals has said why.
        coverage = []
    return DoctorReport(installation.now, sorted(found, key=lambda each: get_args(Status).index(each.status)), coverage)


def findings(check: Check, installation: Installation) -> Iterator[CheckResult]:
    """A check that cannot finish reports that, and does not stop the others."""
    try:
        for finding in check(installation):
            yield msgspec.structs.replace(finding, check=check.__name__)
    except UncheckedError as reason:
        yield CheckResult("unchecked", str(reason), check=check.__name__)
    except _EXPECTED_ERRORS as error:
        fix = "Run doctor as the correlator's user, with its --config. `stallscope verify` finds damaged files."
        yield CheckResult("problem", f"The check failed: {str(error).partition(chr(10))[0]}", fix, check.__name__)
