"""The address and the login of an SNMP device."""

from dataclasses import dataclass
from typing import NamedTuple

Oid = tuple[int, ...]
Value = int | str
"""Any kind of integer is an `int`, since devices mix them up. Text has one character for each byte."""

# Our names for the protocols, and pysnmp's. The `-c` variants extend the key in Cisco's way.
AUTHENTICATION = {
    "md5": "USM_AUTH_HMAC96_MD5",
    "sha": "USM_AUTH_HMAC96_SHA",
    "sha224": "USM_AUTH_HMAC128_SHA224",
    "sha256": "USM_AUTH_HMAC192_SHA256",
    "sha384": "USM_AUTH_HMAC256_SHA384",
    "sha512": "USM_AUTH_HMAC384_SHA512",
}
PRIVACY = {
    "des": "USM_PRIV_CBC56_DES",
    "aes": "USM_PRIV_CFB128_AES",
    "aes192": "USM_PRIV_CFB192_AES_BLUMENTHAL",
    "aes256": "USM_PRIV_CFB256_AES_BLUMENTHAL",
    "aes192c": "USM_PRIV_CFB192_AES",
    "aes256c": "USM_PRIV_CFB256_AES",
}


class Agent(NamedTuple):
    host: str
    port: int
    timeout_s: float
    context: str = ""


@dataclass(frozen=True, repr=False)
class Access:
    """Version 2c with a community, and version 3 without."""

    community: str | None = None
    username: str | None = None
    auth_key: str | None = None
    privacy_key: str | None = None
    auth_protocol: str = "sha"
    privacy_protocol: str = "aes"
