"""Listens, and keeps count of connections."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from stallscope_collector.address import Address, listening_address
from stallscope_collector.errors import UserError
from stallscope_collector.tls import Certificate
from stallscope_correlator.common.security.users import Users
from stallscope_correlator.common.settings.sql import SqlSettings
from stallscope_correlator.serving.sql_port import landlock
from stallscope_correlator.serving.sql_port.catalogue import REPORTED
from stallscope_correlator.serving.sql_port.errors import FatalError, SqlError, SqlState
from stallscope_correlator.serving.sql_port.login import Cancellation, LoggedInUser, LoginPolicy
from stallscope_correlator.serving.sql_port.pool import Pool, open_pool
from stallscope_correlator.serving.sql_port.protocol import ClientStream, string
from stallscope_correlator.serving.sql_port.session import Session
from stallscope_correlator.store.database import Snapshot

MOST_LOGGING_IN = 100
_LOOK_FOR_ABANDONED_S = 1

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    settings: SqlSettings, snapshot: Callable[[], Snapshot], main_port: LoginPolicy | None = None
) -> AsyncIterator[Address]:
    """Answer queries on whatever `snapshot` gives, for as long as the context lasts."""
    address = listening_address(settings.listen or "", insecure=True)
    door = _door(settings, address, main_port or LoginPolicy())
    if not (address.is_loopback or settings.insecure or (door.tls and door.users)):
        raise UserError(
            f"the SQL port {address} is open to other machines, so [correlator.sql] needs `certificate`, `key` and "
            "`users`, or the correlator --credentials. On a network that you trust, `insecure = true` there allows "
            "it without."
        )
    if not landlock.version():
        log.warning("this kernel offers no Landlock, so only stallscope's and DuckDB's own checks confine SQL")
    async with open_pool(settings, snapshot) as pool:
        clients = _Clients(door, pool)
        try:
            server = await asyncio.start_server(clients.accept, address.host, address.port)
        except OSError as error:
            raise UserError(f"cannot listen on {address}: {error.strerror}") from error
        try:
            yield Address(address.host, server.sockets[0].getsockname()[1])
        finally:
            server.close()
            await clients.close()


def _door(settings: SqlSettings, address: Address, main_port: LoginPolicy) -> LoginPolicy:
    """What the port does not name for itself, it shares with HTTP."""
    tls = Certificate(settings.certificate, settings.key) if settings.certificate and settings.key else main_port.tls
    users = Users(settings.users, main_port.audit.action) if settings.users else main_port.users
    local_accounts = main_port.local_accounts if address.is_loopback else None
    return LoginPolicy(tls, users, main_port.audit, insists_on_tls=not settings.insecure, local_accounts=local_accounts)


class _Clients:
    def __init__(self, door: LoginPolicy, pool: Pool) -> None:
        self._door = door
        self._pool = pool
        self._sessions: dict[bytes, Session] = {}
        self._logging_in = 0
        self._tasks = {asyncio.create_task(self._cancel_abandoned())}

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        task = asyncio.create_task(self._serve(ClientStream(reader, writer)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def _serve(self, wire: ClientStream) -> None:
        try:
            match await self._greet(wire):
                case LoggedInUser() as login:
                    await self._admit(wire, login)
                case Cancellation(key) if key in self._sessions:
                    self._sessions[key].cancel()
        except SqlError as error:
            self._dismiss(wire, error)
        except (OSError, asyncio.IncompleteReadError) as error:
            log.debug("sql connection from %s lost: %s", wire.peer, error)
        finally:
            wire.close()

    def _dismiss(self, wire: ClientStream, error: SqlError) -> None:
        self._door.audit.refusal(None, wire.peer, f"SQL port: {error}")
        wire.send_error(FatalError(error.state, str(error)))
        wire.close()

    async def _greet(self, wire: ClientStream) -> LoggedInUser | Cancellation:
        """These are counted apart from sessions, so that a full port can still be asked to cancel."""
        if self._logging_in >= MOST_LOGGING_IN:
            raise FatalError(SqlState.TOO_MANY_CONNECTIONS, f"{MOST_LOGGING_IN} other connections are logging in")
        self._logging_in += 1
        try:
            async with asyncio.timeout(limit := self._pool.settings.login_timeout_s):
                return await self._door.greet(wire)
        except TimeoutError:
            raise FatalError(SqlState.CANCELLED, f"logging in took more than {limit:g} s (`login_timeout_s`)") from None
        finally:
            self._logging_in -= 1

    async def _admit(self, wire: ClientStream, login: LoggedInUser) -> None:
        if len(self._sessions) >= (most := self._pool.settings.max_connections):
            raise FatalError(SqlState.TOO_MANY_CONNECTIONS, f"all {most} connections are in use (`max_connections`)")
        for name, value in REPORTED.items():
            wire.send(b"S", string(name) + string(value))
        key = (1 + secrets.randbelow(2**31 - 1)).to_bytes(4) + secrets.token_bytes(4)  # libpq wants a positive pid.
        wire.send(b"K", key)
        self._sessions[key] = Session(wire, login, self._pool)
        try:
            await self._sessions[key].serve()
        finally:
            self._sessions.pop(key).cancel()

    async def _cancel_abandoned(self) -> None:
        """A session does not read while it waits for rows, so it cannot see its client leave, nor its user go."""
        while True:
            await asyncio.sleep(_LOOK_FOR_ABANDONED_S)
            for session in self._sessions.values():
                if session.wire.abandoned:
                    session.cancel()
                    continue
                try:
                    session.login.confirm()
                except FatalError as error:
                    session.cancel()
                    self._dismiss(session.wire, error)
