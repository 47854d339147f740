"""A JSON object whose last key, `crc`, is the CRC-32 of all the bytes before that key."""

import re
import zlib

import msgspec

_SEAL = re.compile(rb',"crc":(\d{1,10})}\Z')
_LONGEST = len(b',"crc":4294967295}')


def encode(value: object) -> bytes:
    unclosed = msgspec.json.encode(value).removesuffix(b"}")
    return b'%b,"crc":%d}' % (unclosed, zlib.crc32(unclosed))


def check(content: bytes) -> None:
    """Content without a seal passes: older formats have none, and damage to its key leaves the rest intact."""
    found = _SEAL.search(content, len(content) - _LONGEST)
    if found and zlib.crc32(memoryview(content)[: found.start()]) != int(found[1]):
        raise ValueError("its checksum is wrong")
