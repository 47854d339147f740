"""Runs the queries of long reports on a Dask cluster."""

import logging
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial

from stallscope_correlator.common.settings.dask import DaskSettings
from stallscope_correlator.serving.reports.planning import output
from stallscope_correlator.serving.reports.planning.context import ReportContext
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import QueryRunner, Row
from stallscope_correlator.store import staging
from stallscope_correlator.store.housekeeping.workers import ClusterError, Workers, open_workers

LONG_S = 7 * 86_400
POLL_S = 5

log = logging.getLogger(__name__)


def prefetch(context: ReportContext, reports: Sequence[Report], style: str, settings: DaskSettings) -> None:
    """One task for each report. Whatever the cluster fails to answer is left for this process."""
    if not settings.scheduler or context.range.seconds <= LONG_S:
        return
    if style == "html":
        output.expect_charts(reports)
    try:
        with open_workers(settings) as workers:
            context.runner.results.update(_gathered(context, reports, style, workers))
    except Exception as error:
        log.warning("working without Dask: %s", str(error) or repr(error))


def _gathered(context: ReportContext, reports: Sequence[Report], style: str, workers: Workers) -> dict[str, list[Row]]:
    portable = replace(context, runner=QueryRunner(staging.portable(context.runner.snapshot)))
    tasks = [workers.submit(partial(_results, type(each), portable, each.asked_by, style)) for each in reports]
    while workers.slots():
        if not wait(tasks, POLL_S).not_done:
            return {sql: rows for task in tasks for sql, rows in task.result().items()}
    raise ClusterError("the scheduler has no workers")


def _results(kind: type[Report], context: ReportContext, by: Sequence[str], style: str) -> dict[str, list[Row]]:
    """Which queries a report needs depends on their results, so it is written out once to find them."""
    output.FILES[style]([kind(context, by)])
    return context.runner.results
