"""Checks that the correlator has lately published to its bucket."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult
from stallscope_correlator.incidents.alerts.wording import clock

LONGEST_LAG_S = 300
FIX = "The correlator's log says why. Look at `endpoint` and the credentials, as docs/scaling.md says."


def bucket(installation: Installation) -> Iterator[CheckResult]:
    if not (url := installation.settings.bucket.url):
        return
    published = max(installation.metric("stallscope_correlator_bucket_published_timestamp_seconds").values(), default=0)
    if not published:
        yield CheckResult("problem", f"This correlator has uploaded nothing to {url}.", FIX)
    elif published < installation.now - LONGEST_LAG_S:
        yield CheckResult("problem", f"Nothing has been uploaded to {url} since {clock(published)}.", FIX)
    else:
        yield CheckResult("ok", f"The last upload to {url} was at {clock(published)}.")


CHECK = bucket
