"""Polls one cluster's scheduler, and stores its jobs, grants, nodes, reservations and wiring."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from msgspec.structs import replace

from stallscope_collector.errors import is_worth_logging
from stallscope_correlator.common.node_names import prefixes
from stallscope_correlator.common.records.clusters import ClusterState, NodeState, Reservation
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult, Scheduler, SchedulerError, duplicates
from stallscope_correlator.store import attempts, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.shared import SharedStore
from stallscope_correlator.store.writer import Change

LONGEST_PAUSE_PERIODS = 8

log = logging.getLogger(__name__)


class SchedulerFollower:
    def __init__(
        self, scheduler: Scheduler[Any], store: SharedStore, scope: Collection[str], now: Callable[[], float]
    ) -> None:
        """`scope` holds the nodes to keep. An empty one keeps all."""
        self._scheduler = scheduler
        self._cluster = scheduler.settings.cluster
        self._store = store
        self._scope = {name.lower() for name in scope}
        self._scope_prefixes = {prefix for name in scope for prefix in prefixes(name)}
        self._now = now
        self._trouble = ""

    async def run(self) -> None:
        failures = 0
        try:
            while True:
                began, period_s = time.monotonic(), self._scheduler.settings.period_s
                try:
                    await self.poll()
                    failures = 0
                except Exception:
                    if is_worth_logging(failures := failures + 1):
                        log.exception("cluster %s: a poll failed (%d in a row)", self._cluster, failures)
                # A scheduler that is slow to answer is overloaded, so it gets a longer pause.
                await asyncio.sleep(
                    max(period_s, min(2 * (time.monotonic() - began), LONGEST_PAUSE_PERIODS * period_s))
                )
        finally:
            await self._scheduler.close()

    async def poll(self) -> None:
        began = int(self._now())
        known = await asyncio.to_thread(self._known, self._store.snapshot())
        try:
            result = await self._scheduler.poll(known)
        except SchedulerError as error:
            result = PollResult(troubles=[str(error)])
        await self._store.change(partial(self._store_result, self._in_scope(result, known), known, began))

    def _known(self, snapshot: Snapshot) -> OpenRecords:
        states = records.active(snapshot, ClusterState, cluster=self._cluster)
        jobs = records.active(snapshot, Job, cluster=self._cluster)
        grants = records.active(snapshot, Grant, cluster=self._cluster)
        resumed = {attempts.key(grant) for grant in grants if grant.resumed_time}
        suspended = [job for job in jobs if job.state == "suspended" or attempts.key(job) in resumed]
        grants += attempts.ended_grants(snapshot, suspended)
        return OpenRecords(states[0].seen_time if states else None, jobs, grants)

    def _in_scope(self, result: PollResult, known: OpenRecords) -> PollResult:
        """Jobs that wait are left out too, because they ask for the whole cluster's GPUs."""
        if not self._scope:
            return result
        # A grant that is stored must be able to end, and one without a node may be on ours.
        stored = {(each.job, each.attempt, each.node) for each in known.grants}
        grants = [
            each
            for each in result.grants
            if each.node is None or self._is_in_scope(each.node) or (each.job, each.attempt, each.node) in stored
        ]
        kept: list[Grant | Job] = [*grants, *known.jobs]
        keys = {(each.job, each.attempt) for each in kept}
        return replace(
            result,
            jobs=[job for job in result.jobs if (job.job, job.attempt) in keys],
            grants=grants,
            nodes=result.nodes and [node for node in result.nodes if self._is_in_scope(node.node)],
            wiring=result.wiring and [each for each in result.wiring if self._is_in_scope(each.node)],
        )

    def _is_in_scope(self, node: str) -> bool:
        return node.lower() in self._scope_prefixes or not self._scope.isdisjoint(prefixes(node))

    def _store_result(self, result: PollResult, known: OpenRecords, now: int, change: Change) -> None:
        result = duplicates.deduplicated(change, result, known)
        records.put(
            change,
            Job,
            (job if job.end_time else replace(job, seen_time=job.seen_time or now) for job in result.jobs),
        )
        records.put(change, Grant, result.grants)
        if result.nodes is not None:
            records.restate(change, NodeState, result.nodes, now, cluster=self._cluster)
        if result.nodes and known.seen_time is None:
            duplicates.end_imported_nodes(change, result.nodes, now)
        if result.wiring is not None:
            records.restate(change, Wiring, result.wiring, now, source=f"{self._scheduler.kind}:{self._cluster}")
        if result.reservations is not None:
            self._store_reservations(change, result.reservations, now)

        trouble = "; ".join(result.troubles)
        if trouble != self._trouble:
            log.log(
                logging.WARNING if trouble else logging.INFO,
                "cluster %s: %s",
                self._cluster,
                trouble or "answers again",
            )
            self._trouble = trouble
        state = ClusterState(
            cluster=self._cluster,
            scheduler=self._scheduler.kind,
            status="failing" if trouble else "ok",
            detail=trouble,
            seen_time=None if trouble else now,
        )
        records.put(change, ClusterState, [state])

    def _store_reservations(self, change: Change, current: list[Reservation], now: int) -> None:
        """One that is deleted early ends now."""
        listed = {(each.name, each.start_time) for each in current}
        stored = records.active(change.snapshot(), Reservation, now, cluster=self._cluster)
        deleted = [each for each in stored if (each.name, each.start_time) not in listed]
        ended = [replace(each, end_time=max(now, each.start_time or now)) for each in deleted]
        records.put(change, Reservation, ended + current)
