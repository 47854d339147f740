"""Reads a poller's own files, such as its credentials, which may lie on a file system that hangs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Content = TypeVar("Content")

# Not the event loop's own threads, which the spool needs and a thousand targets would all take.
_READERS = ThreadPoolExecutor(4, "poller-files")


async def read(reader: Callable[[], Content]) -> Content:
    return await asyncio.get_running_loop().run_in_executor(_READERS, reader)
