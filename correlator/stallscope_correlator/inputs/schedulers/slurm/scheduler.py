"""Polls a Slurm cluster: its controller for nodes and current jobs, and its accounting for ended jobs."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult, Scheduler, SchedulerError
from stallscope_correlator.inputs.schedulers.slurm import controller, nodes, slinky
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.client import SlurmClient, parsed
from stallscope_correlator.inputs.schedulers.slurm.commands import Commands
from stallscope_correlator.inputs.schedulers.slurm.reconciler import OVERLAP_S, Reconciler
from stallscope_correlator.inputs.schedulers.slurm.rest import Rest

WINDOW_S = 6 * 3600
LONGEST_BACKFILL_S = 31 * 86_400
ACCOUNTING_WAIT_S = 600
"""How long accounting, while it answers, may take to say how a vanished attempt ended."""


class Slurm(Scheduler[SlurmSettings]):
    kind = "slurm"

    def __init__(self, settings: SlurmSettings, now: Callable[[], float], source: SlurmClient | None = None) -> None:
        super().__init__(settings, now)
        self._source = source or (Rest(settings, settings.url) if settings.url else Commands(settings))
        self._reconciler: Reconciler | None = None
        self._began = self._accounting_since = int(now())

    async def poll(self, known: OpenRecords) -> PollResult:
        now, cluster = int(self.now()), self.settings.cluster
        if self._reconciler is None:
            self._reconciler = Reconciler(cluster)
            # An import may have left attempts running. Then the time since is filled in.
            self._began = min(
                [now - self.history_s, *(job.seen_time for job in known.jobs if job.start_time and job.seen_time)]
            )
        since = max(min(known.seen_time or self._began, now), now - LONGEST_BACKFILL_S)
        await asyncio.to_thread(self._reconciler.remember, known, since, now)
        try:
            node_entries, jobs = await self._source.nodes(), await self._source.jobs()
        except SchedulerError:
            self._accounting_since = now  # Accounting gets its records from the controller, so it is behind too.
            raise
        host_of = await parsed("the nodes", lambda: slinky.hosts(node_entries))
        on_hosts = partial(slinky.attempt_on_hosts, host_of=host_of)
        listed = await parsed("the controller's jobs", lambda: [on_hosts(controller.attempt(job)) for job in jobs])
        node_entries = slinky.nodes_on_hosts(node_entries, host_of)
        node_gres = await parsed("the nodes", lambda: nodes.node_gres(node_entries))
        accounted, troubles = await self._ended(since, now, self._reconciler.vanished_since(listed))
        ended = list(map(on_hosts, accounted))
        result = await asyncio.to_thread(self._reconciler.poll_result, listed, ended, node_gres, self._lost_before(now))
        states = await parsed("the nodes", lambda: [nodes.node_state(each, cluster) for each in node_entries])
        result.nodes = slinky.one_for_each_host(filter(None, states))
        result.troubles = troubles
        await self._add_reservations(result, host_of)
        return result

    async def _ended(self, since: int, now: int, vanished_since: int | None) -> tuple[list[SlurmAttempt], list[str]]:
        """Only the controller says what still runs, so runaway accounting records are ignored."""
        if not self.settings.accounting:
            return [], []
        ended: list[SlurmAttempt] = []
        try:
            for window in _windows(since, now, vanished_since):
                ended += filter(_has_ended, await self._source.accounted(*window))
        except SchedulerError as error:
            self._accounting_since = now
            return ended, [f"{error}. If this cluster keeps no accounts, set `accounting = false`"]
        return ended, []

    def _lost_before(self, now: int) -> int:
        if not self.settings.accounting:
            return now + 1
        return now - ACCOUNTING_WAIT_S if now - self._accounting_since > ACCOUNTING_WAIT_S else 0

    async def _add_reservations(self, result: PollResult, host_of: dict[str, str]) -> None:
        try:
            entries = await self._source.reservations()
            read = await parsed("reservations", lambda: [nodes.reservation(e, self.settings.cluster) for e in entries])
            result.reservations = [
                replace(each, nodes=[host_of.get(node, node) for node in each.nodes]) for each in read if each.nodes
            ]
        except SchedulerError as error:
            result.troubles.append(str(error))


def _has_ended(attempt: SlurmAttempt) -> bool:
    return attempt.end is not None and attempt.state != "unknown" and (attempt.start or 0) <= attempt.end


def _windows(since: int, now: int, vanished_since: int | None) -> list[tuple[int, int]]:
    """The time since the last poll, and the moment at which the oldest vanished attempt was last seen to run."""
    first, last = since - OVERLAP_S, now + OVERLAP_S
    windows = [(start, min(start + WINDOW_S, last)) for start in range(first, last, WINDOW_S)]
    oldest = vanished_since or first
    return [(oldest - OVERLAP_S, oldest + OVERLAP_S), *windows] if oldest < first else windows


SCHEDULER = Slurm
