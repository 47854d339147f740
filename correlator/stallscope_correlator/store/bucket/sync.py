"""The background tasks of a correlator with a bucket: publishing, heartbeats, eviction and deleting old objects."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_collector.clock import DAY
from stallscope_collector.errors import is_worth_logging
from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.store.bucket.eviction import evict
from stallscope_correlator.store.bucket.lease import Lease, NotOwnerError
from stallscope_correlator.store.bucket.publisher import Publisher
from stallscope_correlator.store.bucket_errors import BucketError, ConflictError
from stallscope_correlator.store.origin import Bucket
from stallscope_correlator.store.shared import SharedStore

PUBLISH_EVERY_S, SWEEP_EVERY_S, EVICT_EVERY_S = 1, 60, 600
HEARTBEATS_PER_TAKEOVER = 4

log = logging.getLogger(__name__)


class BucketSync(Collector):
    def __init__(self, bucket: Bucket, settings: BucketSettings, store: SharedStore, now: Callable[[], float]) -> None:
        self._settings = settings
        self._store = store
        self._now = now
        self._lease = Lease(bucket, store.snapshot().folder)
        self._publisher = Publisher(self._lease, store.snapshot)
        self._thread = ThreadPoolExecutor(1, "publisher")
        self._published_at = 0.0
        self._searched = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises `NotOwnerError` in the task that entered it."""
        heartbeat_s = self._settings.takeover_after_s / HEARTBEATS_PER_TAKEOVER
        periods = {self._publish: PUBLISH_EVERY_S, self._sweep: SWEEP_EVERY_S, self._evict: EVICT_EVERY_S}
        is_owner = True
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(_repeat(*work)) for work in periods.items()]
                tasks.append(group.create_task(_repeat(partial(self._heartbeat, heartbeat_s), heartbeat_s / 2)))
                yield
                for task in tasks:
                    task.cancel()
        except ExceptionGroup as errors:
            is_owner = not errors.subgroup(NotOwnerError)
            raise errors.exceptions[0] from None
        finally:
            if is_owner:
                await self._shut_down()
            self._thread.shutdown(wait=False)

    def collect(self) -> Iterator[Metric]:
        name = "stallscope_correlator_bucket_published_timestamp_seconds"
        yield GaugeMetricFamily(name, "All that was stored by this time is in the bucket.", self._published_at)

    async def _publish(self) -> None:
        began = self._now()
        await self._on_thread(self._publisher.publish)
        self._published_at = began

    async def _heartbeat(self, period_s: float) -> None:
        """On a thread of its own, because a backlog may take hours to publish."""
        if time.monotonic() - self._lease.renewed_at >= period_s:
            try:
                await asyncio.to_thread(self._lease.renew, self._store.snapshot().manifest)
            except BucketError as error:
                self._lease.bucket.objects().outage = str(error)
                raise

    async def _sweep(self) -> None:
        if not self._searched:
            await self._on_thread(self._publisher.find_orphans)
            self._searched = True
        await self._on_thread(self._publisher.sweep)

    async def _evict(self) -> None:
        newest = min(self._now(), self._store.snapshot().manifest.newest)
        before = newest - self._settings.local_days * DAY
        published = await asyncio.to_thread(self._publisher.published)
        await self._store.change(lambda change: evict(change.manifest, before, published))

    async def _shut_down(self) -> None:
        await self._store.change(lambda _: None)  # It waits for the last cycle.
        try:
            await self._on_thread(self._publisher.publish)
            await self._on_thread(partial(self._lease.renew, self._store.snapshot().manifest, stopped=True))
        except BucketError as error:
            log.warning("the newest data is not in the bucket, and will be sent at the next start: %s", error)

    async def _on_thread(self, work: Callable[[], None]) -> None:
        await asyncio.wrap_future(self._thread.submit(work))


async def _repeat(work: Callable[[], Awaitable[None]], period_s: float) -> None:
    failures = 0
    while True:
        try:
            await work()
            failures = 0
        except NotOwnerError:
            raise
        except Exception as error:
            failures += 1
            # One conflict is usual after a put whose answer was lost.
            if is_worth_logging(failures) and (failures > 1 or not isinstance(error, ConflictError)):
                unexpected = not isinstance(error, BucketError)
                log.warning("the bucket is behind, after %d failed tries: %s", failures, error, exc_info=unexpected)
        await asyncio.sleep(period_s)
