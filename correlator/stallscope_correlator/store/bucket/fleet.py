"""Follows what all the correlators under one folder of a bucket have published."""

import asyncio
import logging
from dataclasses import replace
from pathlib import Path

from stallscope_collector.errors import UserError
from stallscope_correlator.store.bucket import reader
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import VERSION, Manifest
from stallscope_correlator.store.origin import Bucket

PERIOD_S = 2

log = logging.getLogger(__name__)


class FleetReader:
    def __init__(self, bucket: Bucket, folder: Path) -> None:
        """Nothing is read from the folder, but every snapshot has one."""
        bucket.objects()  # A missing package or file ends the start.
        self._bucket = bucket
        self._snapshot = Snapshot(folder, Manifest(VERSION, origin=bucket), f"{bucket.url} has not answered yet")

    def snapshot(self) -> Snapshot:
        return self._snapshot

    async def follow(self) -> None:
        while True:
            try:
                self._snapshot = Snapshot(self._snapshot.folder, await asyncio.to_thread(reader.read, self._bucket))
            except (UserError, OSError) as error:
                if str(error) != self._snapshot.failure:
                    log.warning("the fleet cannot be read: %s", error)
                self._snapshot = replace(self._snapshot, failure=str(error))
            await asyncio.sleep(PERIOD_S)
