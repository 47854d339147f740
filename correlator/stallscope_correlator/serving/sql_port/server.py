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
from stallscope_correlator.serving.sql_port.errors import FatalError, SqlError, SqlState
from stallscope_correlator.serving.sql_port.fixed_answers import REPORTED
from stallscope_correlator.serving.sql_port.login import Cancellation, LoggedInUser, LoginPolicy
from stallscope_correlator.serving.sql_port.pool import Pool, open_pool
from stallscope_correlator.serving.sql_port.protocol import ClientStream, string
from stallscope_correlator.serving.sql_port.session import Session
from stallscope_correlator.store.database import Snapshot

MOST_LOGGING_IN = 100
_CHECK_ABANDONED_EVERY_S = 1

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    settings: SqlSettings,
    snapshot: Callable[[], Snapshot],
    main_port: LoginPolicy | None = None,
    shown_settings: str = "{}",
) -> AsyncIterator[Address]:
    """Answer queries on whatever `snapshot` gives, for as long as the context lasts.

    `shown_settings` is a JSON object, which every query may read through the macro `_setting`.
    """
    address = listening_address(settings.listen or "", insecure=True)
    policy = _policy(settings, address, main_port or LoginPolicy())
    if not (address.is_loopback or settings.insecure or (policy.tls and policy.users)):
        raise UserError(
            f"the SQL port {address} is open to other machines, so [correlator.sql] needs `certificate`, `key` and "
            "`users`, or the correlator --credentials. On a network that you trust, `insecure = true` there allows "
            "it without."
        )
    if not landlock.version():
        log.warning("this kernel offers no Landlock, so only stallscope's and DuckDB's own checks confine SQL")
    async with open_pool(settings, snapshot, shown_settings) as pool:
        clients = _Clients(policy, pool)
        try:
            server = await asyncio.start_server(clients.accept, address.host, address.port)
        except OSError as error:
            raise UserError(f"cannot listen on {address}: {error.strerror}") from error
        try:
            yield Address(address.host, server.sockets[0].getsockname()[1])
        finally:
            server.close()
            await clients.close()


def _policy(settings: SqlSettings, address: Address, main_port: LoginPolicy) -> LoginPolicy:
    """What the port does not name for itself, it shares with HTTP."""
    tls = Certificate(settings.certificate, settings.key) if settings.certificate and settings.key else main_port.tls
    users = Users(settings.users, main_port.audit.action) if settings.users else main_port.users
    local_accounts = main_port.local_accounts if address.is_loopback else None
    return LoginPolicy(tls, users, main_port.audit, insists_on_tls=not settings.insecure, local_accounts=local_accounts)


class _Clients:
    def __init__(self, policy: LoginPolicy, pool: Pool) -> None:
        self._policy = policy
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

    async def _serve(self, stream: ClientStream) -> None:
        try:
            match await self._greet(stream):
                case LoggedInUser() as login:
                    await self._admit(stream, login)
                case Cancellation(key) if key in self._sessions:
                    self._sessions[key].cancel()
        except SqlError as error:
            self._reject(stream, error)
        except (OSError, asyncio.IncompleteReadError) as error:
            log.debug("sql connection from %s lost: %s", stream.peer, error)
        finally:
            stream.close()

    def _reject(self, stream: ClientStream, error: SqlError) -> None:
        self._policy.audit.refusal(None, stream.peer, f"SQL port: {error}")
        stream.send_error(FatalError(error.state, str(error)))
        stream.close()

    async def _greet(self, stream: ClientStream) -> LoggedInUser | Cancellation:
        """These are counted apart from sessions, so that a full port can still be asked to cancel."""
        if self._logging_in >= MOST_LOGGING_IN:
            raise FatalError(SqlState.TOO_MANY_CONNECTIONS, f"{MOST_LOGGING_IN} other connections are logging in")
        self._logging_in += 1
        try:
            async with asyncio.timeout(limit := self._pool.settings.login_timeout_s):
                return await self._policy.greet(stream)
        except TimeoutError:
            raise FatalError(SqlState.CANCELLED, f"logging in took more than {limit:g} s (`login_timeout_s`)") from None
        finally:
            self._logging_in -= 1

    async def _admit(self, stream: ClientStream, login: LoggedInUser) -> None:
        if len(self._sessions) >= (most := self._pool.settings.max_connections):
            raise FatalError(SqlState.TOO_MANY_CONNECTIONS, f"all {most} connections are in use (`max_connections`)")
        for name, value in REPORTED.items():
            stream.send(b"S", string(name) + string(value))
        key = (1 + secrets.randbelow(2**31 - 1)).to_bytes(4) + secrets.token_bytes(4)  # libpq wants a positive pid.
        stream.send(b"K", key)
        self._sessions[key] = Session(stream, login, self._pool)
        try:
            await self._sessions[key].serve()
        finally:
            self._sessions.pop(key).cancel()

    async def _cancel_abandoned(self) -> None:
        """A session does not read while it waits for rows, so it cannot see its client leave, nor its user go."""
        while True:
            await asyncio.sleep(_CHECK_ABANDONED_EVERY_S)
            for session in self._sessions.values():
                if session.stream.abandoned:
                    session.cancel()
                    continue
                try:
                    session.login.confirm()
                except FatalError as error:
                    session.cancel()
                    self._reject(session.stream, error)
