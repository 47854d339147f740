"""SCRAM-SHA-256 (RFC 5802 and 7677), by which a client proves its password without sending it."""

import hashlib
import hmac
import re
from base64 import b64decode, b64encode
from typing import NamedTuple, Self

MECHANISM = "SCRAM-SHA-256"
ITERATIONS = 4096
SALT_BYTES = 16

_KEY = "[A-Za-z0-9+/]{43}="
_VERIFIER = re.compile(rf"{MECHANISM}\$([1-9][0-9]{{0,6}}):([A-Za-z0-9+/=]+)\$({_KEY}):({_KEY})")
_CLIENT_FIRST = re.compile(rb"(?P<header>[ny],,)(?P<bare>n=[^,]*,r=(?P<nonce>[!-+\--~]+)(?:,.*)?)")


class Verifier(NamedTuple):
    """Enough to check a password, and not enough to log in. Its text is that of PostgreSQL's `pg_authid`."""

    iterations: int
    salt: bytes
    stored_key: bytes
    server_key: bytes

    @classmethod
    def of(cls, password: str, salt: bytes, iterations: int = ITERATIONS) -> Self:
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations)
        return cls(
            iterations, salt, hashlib.sha256(_sign(salted, b"Client Key")).digest(), _sign(salted, b"Server Key")
        )

    def matches(self, password: str) -> bool:
        return hmac.compare_digest(self.of(password, self.salt, self.iterations).stored_key, self.stored_key)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _VERIFIER.fullmatch(text)):
            raise ValueError("not a SCRAM verifier")
        return cls(int(match[1]), b64decode(match[2]), b64decode(match[3]), b64decode(match[4]))

    def __str__(self) -> str:
        salt, stored, server = (b64encode(each).decode() for each in (self.salt, self.stored_key, self.server_key))
        return f"{MECHANISM}${self.iterations}:{salt}${stored}:{server}"


class Exchange:
    """The server's side of one login.

    The name inside it is ignored: libpq and pgx leave it empty. The library scramp refuses that, so it is not used.
    """

    def __init__(self, verifier: Verifier, client_first: bytes, server_nonce: bytes) -> None:
        if not (first := _CLIENT_FIRST.fullmatch(client_first)):
            raise ValueError("malformed SCRAM message")
        nonce = first["nonce"] + server_nonce
        self.challenge = b"r=%b,s=%b,i=%d" % (nonce, b64encode(verifier.salt), verifier.iterations)
        self._verifier = verifier
        self._client_first = first["bare"]
        self._echo = [b"c=" + b64encode(first["header"]), b"r=" + nonce]

    def conclude(self, client_final: bytes) -> bytes | None:
        """The server's own proof, or None if the client's is wrong."""
        said, _, encoded = client_final.rpartition(b",p=")
        transcript = b",".join((self._client_first, self.challenge, said))
        proof, signature = b64decode(encoded, validate=True), _sign(self._verifier.stored_key, transcript)
        client_key = bytes(left ^ right for left, right in zip(proof, signature, strict=True))
        proven = hmac.compare_digest(hashlib.sha256(client_key).digest(), self._verifier.stored_key)
        if not proven or said.split(b",")[:2] != self._echo:
            return None
        return b"v=" + b64encode(_sign(self._verifier.server_key, transcript))


def _sign(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")
