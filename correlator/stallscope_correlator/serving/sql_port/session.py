"""Handles the messages of a client that has logged in."""

import re

from stallscope_correlator.serving.sql_port import copy_out, statements
from stallscope_correlator.serving.sql_port.errors import FatalError, SqlError, SqlState
from stallscope_correlator.serving.sql_port.login import LoggedInUser
from stallscope_correlator.serving.sql_port.pool import Pool
from stallscope_correlator.serving.sql_port.prepared import Portal, Prepared
from stallscope_correlator.serving.sql_port.protocol import ClientStream, MessageBody, string
from stallscope_correlator.serving.sql_port.query_run import QueryRun
from stallscope_correlator.serving.sql_port.worker_messages import Request

MOST_STATEMENTS = 100
_SENT_BY_DRIVERS = re.compile(r"application_name|extra_float_digits|utf-?8|\butc\b|transaction", re.IGNORECASE)


class Session:
    def __init__(self, stream: ClientStream, login: LoggedInUser, pool: Pool) -> None:
        self.stream = stream
        self.login = login
        self._pool = pool
        self._prepared = Prepared()
        self._run: QueryRun | None = None
        self._in_transaction = False
        self._handlers = {
            b"Q": self._query,
            b"P": self._parse,
            b"B": self._bind,
            b"D": self._describe,
            b"E": self._execute,
            b"C": self._close,
            b"H": self._flush,
            b"S": self._flush,
        }

    async def serve(self) -> None:
        await self._ready()
        failed = False
        while (message := await self.stream.receive())[0] != b"X":
            kind, fields = message
            if kind not in self._handlers:
                raise FatalError(SqlState.PROTOCOL_VIOLATION, f"this port takes no message of type {kind!r}")
            if not failed:  # After an error, the extended protocol skips to the next Sync.
                failed = not await self._handle(kind, fields) and kind != b"Q"
            if kind == b"S" or (kind == b"Q" and not failed):
                failed = False
                await self._ready()
            await self.stream.relay()

    def cancel(self) -> None:
        if self._run:
            self._run.cancel()

    async def _handle(self, kind: bytes, fields: MessageBody) -> bool:
        try:
            await self._handlers[kind](fields)
        except FatalError:
            raise
        except SqlError as error:
            self.stream.send_error(error)
            await self.stream.flush()
            return False
        return True

    async def _ready(self) -> None:
        """A failed query does not spoil a transaction, which has nothing to undo."""
        if not self._in_transaction:
            self.cancel()
            self._prepared.close_portals()
        self.stream.send(b"Z", b"T" if self._in_transaction else b"I")
        await self.stream.flush()

    async def _query(self, fields: MessageBody) -> None:
        if len(given := statements.split(fields.string())) > MOST_STATEMENTS:
            raise SqlError(SqlState.LIMIT_EXCEEDED, f"one message may hold at most {MOST_STATEMENTS} statements")
        for sql in given or [""]:
            portal = Portal(Request(sql))
            if _gives_rows(sql):
                self.stream.send_columns(await self._running(portal).columns())
            await self._complete(portal)

    async def _parse(self, fields: MessageBody) -> None:
        self._prepared.parse(fields)
        self.stream.send(b"1")

    async def _bind(self, fields: MessageBody) -> None:
        self._prepared.bind(fields)
        self.stream.send(b"2")

    async def _describe(self, fields: MessageBody) -> None:
        kind, name = fields.take(1), fields.string()
        statement = self._prepared.statement(name) if kind == b"S" else None
        portal = Portal(statement.description()) if statement else self._prepared.portal(name)
        if statement:
            self.stream.send(b"t", statement.parameter_description())
        if not _gives_rows(portal.request.sql):
            self.stream.send(b"n")
            return
        columns = await self._running(portal).columns()
        self.stream.send_columns(columns, portal.request.formats)
        if statement:
            statement.described_columns = columns
            await self._running(portal).relay(self.stream)

    async def _execute(self, fields: MessageBody) -> None:
        await self._complete(self._prepared.portal(fields.string()), most_rows=fields.int32())

    async def _close(self, fields: MessageBody) -> None:
        self._prepared.close(fields.take(1), fields.string())
        self.stream.send(b"3")

    async def _flush(self, _: MessageBody) -> None:
        await self.stream.flush()

    async def _complete(self, portal: Portal, most_rows: int = 0) -> None:
        if not portal.request.sql:
            self.stream.send(b"I")
        elif tag := statements.acknowledgement(portal.request.sql):
            self._acknowledge(tag, portal.request.sql)
        elif copy_out.is_copy(portal.request.sql):
            await self._copy(Portal(copy_out.as_query(portal.request)))
        elif (count := await self._running(portal).relay(self.stream, most_rows)) is None:
            self.stream.send(b"s")
        else:
            self.stream.send(b"C", string(f"SELECT {count}"))  # Grafana drops the rows of any other tag.

    async def _copy(self, portal: Portal) -> None:
        width = len(await (run := self._running(portal)).columns())
        binary = int(portal.request.copy is not None and portal.request.copy.style == "binary")
        self.stream.send(b"H", bytes([binary]) + width.to_bytes(2) + binary.to_bytes(2) * width)
        count = await run.relay(self.stream)
        self.stream.send(b"c")
        self.stream.send(b"C", string(f"COPY {count}"))

    def _acknowledge(self, tag: str, sql: str) -> None:
        words = sql.split(maxsplit=3)
        if tag in ("BEGIN", "COMMIT", "ROLLBACK") and "TO" not in map(str.upper, words[:3]):
            self._in_transaction = tag == "BEGIN"
        elif tag == "DEALLOCATE":
            self._prepared.deallocate(words[-1])
        elif tag == "SET" and not _SENT_BY_DRIVERS.search(sql):
            self.stream.send_warning("SET changes nothing on this port, and times are always in UTC")
        self.stream.send(b"C", string(tag))

    def _running(self, portal: Portal) -> QueryRun:
        """A session holds one worker at most, so a new query ends one that was left half read."""
        if portal.run is None:
            self.login.confirm()
            if self._run:
                self._run.discard()
            portal.run = self._run = QueryRun(self._pool, portal.request, f"{self.login.user!r} at {self.stream.peer}")
        return portal.run


def _gives_rows(sql: str) -> bool:
    return bool(sql) and not statements.acknowledgement(sql) and not copy_out.is_copy(sql)
