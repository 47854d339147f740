"""Delivers alerts to one destination, in order and at least once, without blocking anything else."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from stallscope_collector.clock import STEP_S
from stallscope_collector.errors import UserError, is_worth_logging
from stallscope_correlator.common.records.incidents import Incident, Notification
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.alerts.destination import Destination, MessageRejectedError, UndeliveredError
from stallscope_correlator.incidents.alerts.payloads import FIRES_FOR_S, Alert, key
from stallscope_correlator.incidents.alerts.queue import NotificationQueue
from stallscope_correlator.incidents.tracked_incident import latest
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot

FIRST_RETRY_S = 1
RESOLVED_REPEATED_S = 900
"""Alertmanager keeps alerts in memory, and may restart before it has passed one on."""
AT_ONCE = 100

log = logging.getLogger(__name__)


class AlertSender:
    def __init__(
        self, to: Destination, settings: CorrelatorSettings, snapshot: Callable[[], Snapshot], now: Callable[[], float]
    ) -> None:
        self.kind = to.settings.kind
        self.wake_up = asyncio.Event()
        self.waiting = 0
        self.attempts = Counter({"delivered": 0, "failed": 0, "refused": 0})
        self.failures_in_a_row = 0
        self._to = to
        self._settings = settings
        self._snapshot = snapshot
        self._now = now
        self._queue = NotificationQueue(settings.data, to.settings, int(now()))
        self._replica_told_at: dict[str, float] = {}
        self._replica_failures = Counter[str]()

    async def run(self) -> None:
        while True:
            self.wake_up.clear()
            await self.try_once()
            backoff_s = FIRST_RETRY_S * 2 ** min(self.failures_in_a_row - 1, 12) if self.failures_in_a_row else 3600
            with suppress(TimeoutError):
                async with asyncio.timeout(min(backoff_s, self._settings.alerts.repeat_s)):
                    await self.wake_up.wait()

    async def try_once(self) -> None:
        try:
            await (self._resend_current() if self.kind == "alertmanager" else self._send_queued())
        except Exception as error:
            self.attempts["failed"] += 1
            self.failures_in_a_row += 1
            if is_worth_logging(self.failures_in_a_row):
                log.warning(
                    "alerts wait, and will be tried again: %s", error, exc_info=not isinstance(error, UserError)
                )
        else:
            self.failures_in_a_row = 0

    async def _resend_current(self) -> None:
        """Alertmanager is sent all current alerts each time. Posting an empty list checks that it is up."""
        snapshot, now = self._snapshot(), self._now()
        read = await asyncio.to_thread(
            lambda: self._queue.read(snapshot, now, RESOLVED_REPEATED_S, records.active(snapshot, Incident))
        )
        waiting = [each for each in read if self._queue.is_pending(each)]
        self.waiting = len(waiting)
        current = [
            each
            for each in latest(read)
            if each.status == "firing"
            or self._queue.is_pending(each)
            or (each.end_time or 0) > now - RESOLVED_REPEATED_S
        ]
        alerts = await self._described(snapshot, sorted(current, key=lambda each: each.status))
        for address, error in (await self._to.send_to_replicas(alerts, now)).items():
            self._note_replica(address, error or await self._catch_up(address, snapshot, now), now)
        self.attempts["delivered"] += len(waiting)
        await asyncio.to_thread(self._queue.mark_sent, waiting)
        self.waiting = 0

    async def _catch_up(self, address: str, snapshot: Snapshot, now: float) -> UndeliveredError | None:
        """A replica that was out of reach for long has missed resolutions that are no longer repeated."""
        if (missed_s := now - self._replica_told_at.get(address, now)) < RESOLVED_REPEATED_S / 2:
            return None
        read = await asyncio.to_thread(self._queue.read, snapshot, now, int(missed_s) + STEP_S)
        resolved = [
            each
            for each in latest(read)
            if each.status == "resolved" and (each.end_time or 0) > now - missed_s - STEP_S
        ]
        return (
            await self._to.send_to_replica(address, await self._described(snapshot, resolved), now)
            if resolved
            else None
        )

    def _note_replica(self, address: str, error: UndeliveredError | None, now: float) -> None:
        if error:
            self.attempts["failed"] += 1
            self._replica_failures[address] += 1
            if is_worth_logging(self._replica_failures[address]):
                log.warning("one replica lacks the alerts that the others have, and will be tried again: %s", error)
        else:
            del self._replica_failures[address]
            told_at = self._replica_told_at | {address: now}
            self._replica_told_at = {each: time for each, time in told_at.items() if time > now - FIRES_FOR_S}

    async def _send_queued(self) -> None:
        snapshot = self._snapshot()
        read = await asyncio.to_thread(self._queue.read, snapshot, self._now())
        waiting = [each for each in read if self._queue.is_pending(each)]
        self.waiting = len(waiting)
        for first in range(0, len(waiting), AT_ONCE):
            for alert in await self._described(snapshot, waiting[first : first + AT_ONCE]):
                try:
                    await self._to.send([alert], self._now())
                    self.attempts["delivered"] += 1
                except MessageRejectedError as error:
                    self.attempts["refused"] += 1
                    log.error("%s is given up, so that later alerts get through: %s", key(alert.notification), error)
                await asyncio.to_thread(self._queue.mark_sent, [alert.notification])
                self.waiting -= 1

    async def _described(self, snapshot: Snapshot, notifications: Sequence[Notification]) -> list[Alert]:
        ids = sorted({each.incident for each in notifications})
        described = await asyncio.to_thread(details.load_all, snapshot, ids, self._settings)
        return [Alert(each, described[each.incident]) for each in notifications]
