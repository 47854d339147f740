"""Reads and writes the messages of PostgreSQL's protocol, version 3.0."""

import asyncio
import struct
from collections.abc import Sequence

from stallscope_correlator.serving.sql_port.errors import FatalError, SqlError, SqlState
from stallscope_correlator.serving.sql_port.worker_messages import ResultColumn, is_binary

LARGEST_MESSAGE = 2**20
_FLUSH_AT = 2**16


def string(text: str) -> bytes:
    return text.replace("\0", r"\0").encode(errors="replace") + b"\0"


def int32(*numbers: int) -> bytes:
    return struct.pack(f"!{len(numbers)}i", *numbers)


class MessageBody:
    """The body of a message, read from left to right."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._at = 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._body) - self._at:
            raise SqlError(SqlState.PROTOCOL_VIOLATION, "a message ends in the middle of a field")
        self._at += size
        return self._body[self._at - size : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._body) - self._at)

    def uint16(self) -> int:
        return int.from_bytes(self.take(2))

    def int32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def value(self) -> bytes | None:
        size = self.int32()
        return None if size == -1 else self.take(size)

    def string(self) -> str:
        content = self.take(self._body.find(b"\0", self._at) - self._at)
        self._at += 1
        try:
            return content.decode()
        except UnicodeDecodeError:
            raise SqlError(SqlState.BAD_ENCODING, "text must be in UTF-8") from None


class ClientStream:
    """One client's connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self.peer: str = (writer.get_extra_info("peername") or ["nowhere"])[0]
        self._unsent = bytearray()

    @property
    def abandoned(self) -> bool:
        return self.reader.at_eof() or self.writer.is_closing()

    async def receive(self, largest: int = LARGEST_MESSAGE) -> tuple[bytes, MessageBody]:
        return await self.reader.readexactly(1), await self.receive_body(largest)

    async def receive_body(self, largest: int) -> MessageBody:
        await asyncio.sleep(0)  # Reads from a full buffer never wait, and ingest shares the event loop.
        size = int.from_bytes(await self.reader.readexactly(4)) - 4
        if size < 0:
            raise FatalError(SqlState.PROTOCOL_VIOLATION, "a message has an impossible length")
        if size > largest:
            raise FatalError(SqlState.LIMIT_EXCEEDED, f"a message of {size:,} bytes passes the limit of {largest:,}")
        return MessageBody(await self.reader.readexactly(size))

    def send(self, kind: bytes, body: bytes = b"") -> None:
        self._unsent += kind + int32(len(body) + 4) + body

    def send_columns(self, columns: Sequence[ResultColumn], formats: Sequence[int] = ()) -> None:
        described = (
            string(name) + struct.pack("!ihihih", 0, 0, oid, -1, -1, is_binary(formats, index))
            for index, (name, oid) in enumerate(columns)
        )
        self.send(b"T", len(columns).to_bytes(2) + b"".join(described))

    def send_error(self, error: SqlError) -> None:
        self._report(b"E", error.severity, error.state, str(error))

    def send_warning(self, message: str) -> None:
        self._report(b"N", "WARNING", SqlState.WARNING, message)

    def _report(self, kind: bytes, severity: str, state: SqlState, message: str) -> None:
        self.send(kind, b"".join(map(string, (f"S{severity}", f"V{severity}", f"C{state}", f"M{message}", ""))))

    async def relay(self, messages: bytes = b"") -> None:
        """Add finished messages. Once enough is unsent, wait for the client to take it."""
        self._unsent += messages
        if len(self._unsent) >= _FLUSH_AT:
            await self.flush()

    async def flush(self) -> None:
        self._write()
        await self.writer.drain()

    def close(self) -> None:
        self._write()
        if self.writer.transport.get_write_buffer_size():
            self.writer.transport.abort()  # It has stopped reading, so a polite close would never end.
        else:
            self.writer.close()

    def _write(self) -> None:
        if not self.writer.is_closing():
            self.writer.write(bytes(self._unsent))
        self._unsent.clear()
