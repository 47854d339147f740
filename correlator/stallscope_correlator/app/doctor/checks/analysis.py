"""Checks that analysis keeps up with the newest rows."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, UncheckedError
from stallscope_correlator.incidents.alerts.wording import duration

LONGEST_LAG_S = 60


def analysis(installation: Installation) -> Iterator[CheckResult]:
    if not installation.newest:
        raise UncheckedError("There are no rows to analyse yet.")
    fix = "The correlator's log says if it fails. If not, give it more CPUs, or split the cluster between two."
    if (until := installation.snapshot.manifest.analysed_until) is None:
        yield CheckResult("problem", "No correlator has analysed these rows.", fix)
    elif (lag_s := max(0, min(installation.newest, installation.now) - until)) > LONGEST_LAG_S:
        yield CheckResult("problem", f"It is {duration(lag_s)} behind the newest row, and so are alerts.", fix)
    else:
        yield CheckResult("ok", f"It is {lag_s} s behind the newest row.")


CHECK = analysis
