"""A small certificate authority, or the site's own, which signs the correlator's certificate."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from stallscope_collector.errors import UserError

AUTHORITY_LASTS = timedelta(days=3650)
SERVER_LASTS = timedelta(days=825)
"""The longest that Apple's systems accept."""
CLOCKS_MAY_LAG = timedelta(days=1)

_HOST = re.compile(r"(?=.{1,253}\Z)(\*\.)?[\w-]+(\.[\w-]+)*", re.ASCII)

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


@dataclass(frozen=True)
class CertificateAuthority:
    chain: list[x509.Certificate]
    """Its own certificate first."""
    key: Key

    @classmethod
    def new(cls, now: datetime) -> Self:
        key, name = ec.generate_private_key(ec.SECP256R1()), _named(f"stallscope authority {secrets.token_hex(4)}")
        draft = _draft(name, name, key, now, now + AUTHORITY_LASTS)
        draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        return cls([draft.add_extension(_usage(signs_certificates=True), True).sign(key, hashes.SHA256())], key)

    @classmethod
    def load(cls, certificate: Path, key_file: Path) -> Self:
        try:
            chain = x509.load_pem_x509_certificates(certificate.read_bytes())
            key = serialization.load_pem_private_key(key_file.read_bytes(), None)
            is_authority = chain[0].extensions.get_extension_for_class(x509.BasicConstraints).value.ca
            if is_authority and isinstance(key, Key) and key.public_key() == chain[0].public_key():
                return cls(chain, key)
            cause = "they are not"
        except (OSError, ValueError, TypeError, x509.ExtensionNotFound) as error:
            cause = str(error)
        wanted = "an authority's certificate and its unencrypted RSA or ECDSA key, in PEM"
        raise UserError(f"{certificate} and {key_file} must be {wanted}: {cause}")

    def certify(self, names: Sequence[str], now: datetime) -> bytes:
        """A server's new key and its chain, in PEM."""
        own, key = self.chain[0], ec.generate_private_key(ec.SECP256R1())
        if own.not_valid_after_utc <= now:
            raise UserError(f"the authority's certificate ended on {own.not_valid_after_utc:%Y-%m-%d}")
        until = min(now - CLOCKS_MAY_LAG + SERVER_LASTS, own.not_valid_after_utc)
        certificate = (
            _draft(_named("stallscope server"), own.subject, key, now, until)
            .add_extension(x509.SubjectAlternativeName(alternative_names(names)), critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_usage(signs_certificates=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(self._identifier(), critical=False)
            .sign(self.key, hashes.SHA256())
        )
        return key_pem(key) + certificates_pem([certificate, *self.chain])

    def _identifier(self) -> x509.AuthorityKeyIdentifier:
        """A site's authority may have derived its own in another way, and clients compare the two."""
        try:
            stated = self.chain[0].extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
        except x509.ExtensionNotFound:
            return x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(stated)


def alternative_names(names: Sequence[str]) -> list[x509.GeneralName]:
    if not names:
        raise UserError("give the correlator's host name or IP address")
    return [_alternative_name(name) for name in names]


def host_names(names: Sequence[str]) -> list[str]:
    """The names as a certificate spells them."""
    return [str(each.value) for each in alternative_names(names)]


def certified_names(certificate: Path) -> list[str]:
    try:
        names = _first(certificate).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, x509.ExtensionNotFound):
        raise UserError(f"{certificate} must be a certificate in PEM, with the server's names") from None
    return [str(each.value) for each in names if isinstance(each, x509.DNSName | x509.IPAddress)]


def expiry(certificate: Path) -> datetime:
    return _first(certificate).not_valid_after_utc


def key_pem(key: Key) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def certificates_pem(chain: list[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in chain)


def _first(chain: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificates(chain.read_bytes())[0]


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        if not _HOST.fullmatch(name):
            raise UserError(f"{name[:80]!r} must be a host name or IP address, without a scheme or port") from None
        return x509.DNSName(name.lower())


def _draft(subject: x509.Name, issuer: x509.Name, key: Key, now: datetime, until: datetime) -> x509.CertificateBuilder:
    public = key.public_key()
    draft = x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number())
    draft = draft.not_valid_before(now - CLOCKS_MAY_LAG).not_valid_after(until)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    unused = "content_commitment key_encipherment data_encipherment key_agreement encipher_only decipher_only"
    uses = dict.fromkeys(unused.split(), False) | dict.fromkeys(("key_cert_sign", "crl_sign"), signs_certificates)
    return x509.KeyUsage(digital_signature=True, **uses)
