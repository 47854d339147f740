"""Adds up GPU time by team and state for `/metrics`, so that a site's own dashboards and rules can use it."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.incidents.alerts.metrics import STATES
from stallscope_correlator.store import database, query
from stallscope_correlator.store.database import Snapshot

MOST_TEAMS, OTHERS = 50, "(other)"
_QUERY = "SELECT team, state, sum(gpu_ms) / 1000 FROM _team_minutes({}000, {}000, INTERVAL 1 DAY) GROUP BY ALL"

log = logging.getLogger(__name__)


class GpuTimeCounter(Collector):
    def __init__(self, now: int) -> None:
        self._counted_until = now // 60 * 60
        self._teams: set[str] = set()
        self._seconds: dict[tuple[str, str], float] = {}

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily("stallscope_gpu_seconds", "Allocated GPU time.", labels=["team", "state"])
        for labels, seconds in self._seconds.items():
            family.add_metric(labels, seconds)
        yield family

    def update(self, snapshot: Snapshot) -> None:
        if (until := snapshot.manifest.final_until) <= self._counted_until:
            return
        text = _QUERY.format(self._counted_until, until)
        with database.connect(snapshot) as connection:
            query.define(connection, snapshot, text)
            rows = connection.execute(f"{text} ORDER BY 3 DESC").fetchall()
        totals = dict(self._seconds)  # A scrape may be reading them.
        for team, state, seconds in rows:
            label = self._label(team or "")
            # `rate` would miss the first rise of a series that does not begin at 0.
            totals |= {(label, each): totals.get((label, each), 0) for each in (*STATES, state)}
            totals[label, state] += seconds
        self._seconds, self._counted_until = totals, until

    def _label(self, team: str) -> str:
        label = team if team in self._teams or len(self._teams) < MOST_TEAMS else OTHERS
        self._teams.add(label)
        return label


def count_gpu_time(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    correlator.metrics.register(counter := GpuTimeCounter(int(correlator.now())))

    async def follow() -> None:
        while True:
            async with correlator.analysed:
                await correlator.analysed.wait()
            try:
                await asyncio.to_thread(counter.update, correlator.store.snapshot())
            except Exception as error:
                log.warning("GPU time could not be added to the metrics: %s", error)
                await asyncio.sleep(60)

    return in_background(follow())
