"""One destination's position in the `notifications` table, which serves as the queue."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from stallscope_collector import disk
from stallscope_collector.clock import STEP_S
from stallscope_correlator.common.records.incidents import Incident, Notification
from stallscope_correlator.common.settings.alerts import DestinationSettings
from stallscope_correlator.incidents.alerts.payloads import key
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.store import state_files
from stallscope_correlator.store.database import Snapshot

FOLDER = "delivered"
SENT_AGAIN_S = 3600


class QueuePosition(state_files.StateFile, frozen=True):
    time: int
    keys: frozenset[str] = frozenset()
    """All before `time` have been sent, and of that second, these."""
    skipped: frozenset[str] = frozenset()
    """Those that were dated ahead when the clock was set back. They must not be sent when that time comes."""


class NotificationQueue:
    def __init__(self, folder: Path, destination: DestinationSettings, now: int) -> None:
        """A new destination gets no earlier notifications."""
        self._path = folder / FOLDER / f"{hashlib.sha256(destination.name.encode()).hexdigest()[:16]}.json"
        self._severities = list(destination.severities)
        if found := state_files.read(self._path, QueuePosition, f"{destination.name} is sent the last hour again"):
            self.position = found
        else:
            self._move(QueuePosition(now - SENT_AGAIN_S if self._path.exists() else now))

    def read(
        self, snapshot: Snapshot, now: float, back_s: int = 0, firing: Sequence[Incident] = ()
    ) -> list[Notification]:
        """In order, from `back_s` before the position on, with all that was sent about the given incidents."""
        position = self.position
        if position.time > now + STEP_S:
            position = QueuePosition(int(now) - STEP_S, skipped=position.skipped)
        found = self._since(snapshot, position.time - back_s, firing)
        ahead = {key(each) for each in found if (each.start_time or 0) > now + STEP_S}
        if (position := replace(position, skipped=position.skipped | ahead)) != self.position:
            self._move(position)
        return [each for each in found if key(each) not in position.skipped]

    def _since(self, snapshot: Snapshot, since: int, firing: Sequence[Incident]) -> list[Notification]:
        reader = SqlReader(__package__, snapshot, min([since, *(each.detected_time for each in firing)]))
        if not reader.has("notifications"):
            return []
        rows = reader.rows("notifications", since=since, severities=self._severities, firing=[i.id for i in firing])
        return [Notification(**row) for row in rows]

    def is_pending(self, notification: Notification) -> bool:
        time = notification.start_time or 0
        return time > self.position.time or (time == self.position.time and key(notification) not in self.position.keys)

    def mark_sent(self, notifications: Sequence[Notification]) -> None:
        if notifications:
            time = max(each.start_time or 0 for each in notifications)
            keys = frozenset(key(each) for each in notifications if each.start_time == time)
            earlier = self.position.keys if time == self.position.time else frozenset()
            self._move(replace(self.position, time=time, keys=keys | earlier))

    def _move(self, position: QueuePosition) -> None:
        disk.make_folder(self._path.parent)
        state_files.write(self._path, position)
        self.position = position
