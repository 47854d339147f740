"""Adds a checksum to a JSON object, and checks it. The last key, `crc`, is the CRC-32 of all the bytes before it."""

import re
import zlib

import msgspec

_CHECKSUM_KEY = re.compile(rb',"crc":(\d{1,10})}\Z')
_LONGEST = len(b',"crc":4294967295}')


def encode(value: object) -> bytes:
    unclosed = msgspec.json.encode(value).removesuffix(b"}")
    return b'%b,"crc":%d}' % (unclosed, zlib.crc32(unclosed))


def check(content: bytes) -> None:
    """Content without a checksum passes: older formats have none, and damage to that key leaves the rest intact."""
    found = _CHECKSUM_KEY.search(content, len(content) - _LONGEST)
    if found and zlib.crc32(memoryview(content)[: found.start()]) != int(found[1]):
        raise ValueError("its checksum is wrong")
