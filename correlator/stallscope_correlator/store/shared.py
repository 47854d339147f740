"""Gives tasks on the event loop access to the store. Their changes run on the one writer thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeVar

from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import Change, Store

Result = TypeVar("Result")


class SharedStore:
    def __init__(self, store: Store, writer: Executor) -> None:
        """`writer` is the one thread that changes the store."""
        self._store = store
        self._writer = writer

    def snapshot(self) -> Snapshot:
        return self._store.snapshot()

    async def change(self, edit: Callable[[Change], Result]) -> Result:
        def publish() -> Result:
            with self._store.change() as change:
                return edit(change)

        return await asyncio.wrap_future(self._writer.submit(publish))
