"""Has the queries of long reports run by a Dask cluster."""

import logging
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial

from stallscope_correlator.common.settings.dask import DaskSettings
from stallscope_correlator.serving.reports.planning import Report, output
from stallscope_correlator.serving.reports.planning.context import ReportContext, Row
from stallscope_correlator.store import staging
from stallscope_correlator.store.housekeeping.workers import ClusterError, Workers, open_workers

LONG_S = 7 * 86_400
LOOK_S = 5

log = logging.getLogger(__name__)


def answer_ahead(study: ReportContext, reports: Sequence[Report], style: str, settings: DaskSettings) -> None:
    """One task for each report. Whatever the cluster fails to answer is left for this process."""
    if not settings.scheduler or study.range.seconds <= LONG_S:
        return
    try:
        with open_workers(settings) as workers:
            study.answers.update(_gathered(study, reports, style, workers))
    except Exception as error:
        log.warning("working without Dask: %s", str(error) or repr(error))


def _gathered(study: ReportContext, reports: Sequence[Report], style: str, workers: Workers) -> dict[str, list[Row]]:
    portable = replace(study, snapshot=staging.portable(study.snapshot))
    tasks = [workers.submit(partial(_answers, type(each), portable, each.asked_by, style)) for each in reports]
    while workers.slots():
        if not wait(tasks, LOOK_S).not_done:
            return {sql: rows for task in tasks for sql, rows in task.result().items()}
    raise ClusterError("the scheduler has no workers")


def _answers(kind: type[Report], study: ReportContext, by: Sequence[str], style: str) -> dict[str, list[Row]]:
    """Which queries a report needs depends on their answers, so it is written out once to find them."""
    output.FILES[style]([kind(study, by)])
    return study.answers
