"""One worker, as the correlator sees it."""

import asyncio
import mmap
import os
import shutil
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from stallscope_correlator.common.settings.sql import SqlSettings
from stallscope_correlator.serving.sql_port import worker_messages
from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState
from stallscope_correlator.serving.sql_port.worker_messages import (
    Done,
    Failed,
    Interrupt,
    ManifestUpdate,
    Request,
    ResultColumns,
    ResultRows,
    ToWorker,
    WorkerSetup,
)
from stallscope_correlator.store.bucket.proxy import serve_proxy
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import TABLES, Manifest
from stallscope_correlator.store.origin import BucketProxy

_STOP_TIMEOUT_S = 1
_INTERRUPT_EVERY_S = 0.05
_RESTING_MB = 128
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
"""The rest of the environment may hold secrets."""
_REPLIES = msgspec.msgpack.Decoder(worker_messages.Reply)


class WorkerProcess:
    def __init__(
        self, settings: SqlSettings, snapshot: Callable[[], Snapshot], scratch: Path, shown_settings: str
    ) -> None:
        self._settings = settings
        self._snapshot = snapshot
        self._scratch = scratch
        self._shown_settings = shown_settings
        self._process: Process | None = None
        self._manifest: Manifest | None = None
        self._relay: BucketProxy | None = None
        self._busy = self._must_restart = False
        self._awaited_bytes = 0

    async def ask(self, request: Request) -> None:
        await self.make_ready()
        if failure := self._snapshot().failure:
            raise SqlError(SqlState.IO_ERROR, failure)
        if (manifest := self._snapshot().manifest) != self._manifest:
            self._send(ManifestUpdate(msgspec.Raw(msgspec.msgpack.encode(replace(manifest, origin=self._relay)))))
            self._manifest = manifest
        self._busy = True
        self._send(request)

    async def reply(self) -> ResultColumns | ResultRows | Done:
        """May be cancelled at any point and called again."""
        replies = self._process and self._process.stdout
        assert replies
        try:
            self._awaited_bytes = self._awaited_bytes or int.from_bytes(await replies.readexactly(4))
            content = await replies.readexactly(self._awaited_bytes)
        except asyncio.IncompleteReadError:
            self._busy, self._must_restart = False, True
            raise SqlError(
                SqlState.OUT_OF_MEMORY, "the query's process ended, most likely for want of memory"
            ) from None
        self._awaited_bytes = 0
        reply: worker_messages.Reply = _REPLIES.decode(content)
        self._busy = isinstance(reply, ResultColumns | ResultRows)
        if isinstance(reply, Failed):
            self._must_restart = reply.state in (SqlState.OUT_OF_MEMORY, SqlState.INTERNAL)
            raise SqlError(reply.state, reply.message)
        return reply

    async def make_ready(self) -> None:
        """End what it is doing. Replace it if it will not stop, has died, or has kept much memory."""
        with suppress(TimeoutError, SqlError):
            async with asyncio.timeout(_STOP_TIMEOUT_S):
                await self._interrupt()
        if self._busy or self._must_restart or not self._is_alive_and_small():
            await self.kill()
            await self._start()

    async def kill(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate(b"")
        self._process = self._manifest = None
        self._busy = self._must_restart = False
        self._awaited_bytes = 0
        await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)

    async def _interrupt(self) -> None:
        while self._busy:  # DuckDB forgets an interruption that comes between two statements.
            self._send(Interrupt())
            with suppress(TimeoutError):
                async with asyncio.timeout(_INTERRUPT_EVERY_S):
                    await self.reply()

    def _is_alive_and_small(self) -> bool:
        if self._process is None or self._process.returncode is not None:
            return False
        try:
            resident_pages = int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1])
        except OSError:
            return False
        return resident_pages * mmap.PAGESIZE / 2**20 < _RESTING_MB + self._settings.memory_mb / 3

    async def _start(self) -> None:
        folder, limits = self._snapshot().folder.absolute(), self._settings
        (folder / TABLES).mkdir(exist_ok=True)
        self._scratch.mkdir(parents=True, exist_ok=True)
        places = str(folder / TABLES), str(self._scratch)
        setup = WorkerSetup(
            *places, limits.threads, limits.memory_mb, limits.timeout_s, limits.max_rows, self._shown_settings
        )
        with serve_proxy(self._snapshot().manifest.origin) as self._relay:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", f"{__package__}.worker", msgspec.json.encode(setup)),
                cwd=folder,
                pass_fds=[self._relay.descriptor] if self._relay else [],
                stdin=PIPE,
                stdout=PIPE,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                process_group=0,  # Ctrl-C is for the correlator, which then stops its workers.
            )

    def _send(self, message: ToWorker) -> None:
        stdin = self._process and self._process.stdin
        if stdin and not stdin.is_closing():  # If it has died, `reply` says so.
            stdin.write(worker_messages.frame(message))
