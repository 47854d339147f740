"""Reports for capacity planners. Each is a file that sets `REPORT`, beside a query of the same name."""

from stallscope_collector import plugins
from stallscope_correlator.serving.reports.planning.report import Report


def reports() -> dict[str, type[Report]]:
    return {kind.name: kind for kind in sorted(plugins.collect(__name__, "REPORT"), key=lambda kind: kind.position)}
