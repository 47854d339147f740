"""The start of a connection: TLS, and then a login or a request to cancel."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from stallscope_collector.tls import Certificate
from stallscope_correlator.common.security.audit import AuditLog
from stallscope_correlator.common.security.local_accounts import LocalAccounts
from stallscope_correlator.common.security.scram import MECHANISM, Exchange, Verifier
from stallscope_correlator.common.security.users import Users
from stallscope_correlator.serving.sql_port.errors import FatalError, SqlState
from stallscope_correlator.serving.sql_port.protocol import ClientStream, MessageBody, int32, string

CANCEL, TLS, GSS = 80877102, 80877103, 80877104
_ACCEPTED, _OFFER, _CHALLENGE, _PROOF = 0, 10, 11, 12
_LARGEST_GREETING = 10_000


@dataclass(frozen=True)
class Cancellation:
    key: bytes


@dataclass(frozen=True)
class LoggedInUser:
    user: str
    users: Users | None = None
    verifier: Verifier | None = None

    def confirm(self) -> None:
        """Grafana keeps a connection for hours, so removing a user must reach those that are open."""
        if self.users and self.verifier not in self.users.verifiers(self.user):
            raise FatalError(SqlState.NOT_AUTHORISED, f"user {self.user!r} was removed, or has a new password")


@dataclass(frozen=True)
class LoginPolicy:
    tls: Certificate | None = None
    users: Users | None = None
    audit: AuditLog = field(default_factory=lambda: AuditLog(None))
    insists_on_tls: bool = True
    local_accounts: LocalAccounts | None = field(default_factory=LocalAccounts)
    """Who is admitted where there are no users. None is anyone, as on a network that the site trusts."""

    async def greet(self, stream: ClientStream) -> LoggedInUser | Cancellation:
        code, fields = await self._negotiate(stream)
        if code == CANCEL:  # pgx sends it in plain text even when its session has TLS.
            return Cancellation(fields.rest())
        user = _user(stream, code, fields)
        if self.tls and self.insists_on_tls and not stream.writer.get_extra_info("ssl_object"):
            raise FatalError(SqlState.NOT_AUTHORISED, "this port needs TLS: set sslmode to verify-full or require")
        if not self.users and self.local_accounts and (reason := self.local_accounts.why_refused(stream.writer)):
            raise FatalError(SqlState.NOT_AUTHORISED, reason)
        login = await _authenticate(stream, user, self.users) if self.users else LoggedInUser(user)
        stream.send(b"R", int32(_ACCEPTED))
        return login

    async def _negotiate(self, stream: ClientStream) -> tuple[int, MessageBody]:
        """Answer requests for encryption, each once, and return the first message that is something else."""
        unasked = {TLS, GSS}
        while (code := (fields := await stream.receive_body(_LARGEST_GREETING)).int32()) in unasked:
            unasked.remove(code)
            if code == TLS and self.tls:
                await _refuse_early_bytes(stream)
                stream.writer.write(b"S")
                await stream.writer.start_tls(self.tls.context())
            else:
                stream.writer.write(b"N")
        return code, fields


async def _refuse_early_bytes(stream: ClientStream) -> None:
    """What is buffered now would later pass for encrypted, though anyone on the way could have added it."""
    cast(asyncio.Transport, stream.writer.transport).pause_reading()
    with suppress(TimeoutError):
        async with asyncio.timeout(0):
            if await stream.reader.read(1):
                raise FatalError(SqlState.PROTOCOL_VIOLATION, "unencrypted data followed the request for TLS")


def _user(stream: ClientStream, version: int, fields: MessageBody) -> str:
    major, minor = divmod(version, 2**16)
    if major != 3:
        raise FatalError(SqlState.NOT_SUPPORTED, f"this port speaks PostgreSQL's protocol 3.0, not {major}.{minor}")
    options = {name: fields.string() for name in iter(fields.string, "")}
    extensions = [name for name in options if name.startswith("_pq_.")]
    if minor or extensions:
        stream.send(b"v", int32(3 << 16, len(extensions)) + b"".join(map(string, extensions)))
    if not 0 < len(options.get("user", "")) < 64:
        raise FatalError(SqlState.NOT_AUTHORISED, "give a user name of up to 63 characters")
    return options["user"]


async def _authenticate(stream: ClientStream, user: str, users: Users) -> LoggedInUser:
    """Between a rotation and the revocation that ends it, the user has several passwords."""
    verifiers = users.verifiers(user)
    first = await _ask(stream, _OFFER, string(MECHANISM) + b"\0")
    if first.string() != MECHANISM:
        raise FatalError(SqlState.NOT_SUPPORTED, f"the only way to log in is {MECHANISM}")
    try:
        opening, nonce = first.value() or b"", secrets.token_urlsafe(18).encode()
        exchanges = {verifier: Exchange(verifier, opening, nonce) for verifier in verifiers}
        answer = (await _ask(stream, _CHALLENGE, exchanges[verifiers[-1]].challenge)).rest()
        proofs = {verifier: proof for verifier, each in exchanges.items() if (proof := each.conclude(answer))}
    except ValueError:
        raise FatalError(SqlState.PROTOCOL_VIOLATION, "malformed SCRAM message") from None
    if not proofs:
        raise FatalError(SqlState.WRONG_PASSWORD, f"password authentication failed for user {user!r}")
    verifier, proof = proofs.popitem()
    stream.send(b"R", int32(_PROOF) + proof)
    return LoggedInUser(user, users, verifier)


async def _ask(stream: ClientStream, step: int, content: bytes) -> MessageBody:
    stream.send(b"R", int32(step) + content)
    await stream.flush()
    kind, fields = await stream.receive(_LARGEST_GREETING)
    if kind != b"p":
        raise FatalError(SqlState.PROTOCOL_VIOLATION, "expected a SCRAM message")
    return fields
