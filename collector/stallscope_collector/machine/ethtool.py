"""An interface's statistics as `ethtool -S` prints them, without starting a process. It needs no privilege."""

import ctypes
import errno
import fcntl
import functools
import mmap
import os
import re
import socket
import struct

from stallscope_collector.machine import Machine

KIND = "ethtool"
SIOCETHTOOL = 0x8946
GET_STRINGS, GET_STATISTICS = 0x1B, 0x1D
STATISTICS_SET = 1
NAME_BYTES = 32
# The kernel writes as many as the driver has at that moment, whatever the buffer. Untouched pages cost nothing.
BUFFER_BYTES = 2**19 * NAME_BYTES


def statistics(machine: Machine, interface: str, wanted: re.Pattern[str]) -> dict[str, int]:
    """Only those wanted are returned and recorded, for a driver may have thousands. Raises OSError."""

    def live() -> dict[str, int]:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
            names = _ask(handle, interface, struct.pack("III", GET_STRINGS, STATISTICS_SET, 0), NAME_BYTES)
            values = memoryview(_ask(handle, interface, struct.pack("II", GET_STATISTICS, 0), 8)).cast("Q")
        if len(values) * NAME_BYTES != len(names):
            raise OSError(errno.EAGAIN, "its statistics changed while they were read")
        return {name: values[index] for name, index in _indexes(names, wanted).items()}

    return machine.consult(KIND, interface, dict[str, int], live)


def _ask(handle: socket.socket, interface: str, request: bytes, item_bytes: int) -> bytes:
    """A request ends with a count. The kernel fills that in, and writes the items after it."""
    with mmap.mmap(-1, BUFFER_BYTES, flags=mmap.MAP_PRIVATE) as buffer:
        buffer.write(request)
        address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
        fcntl.ioctl(handle, SIOCETHTOOL, struct.pack("16sP16x", os.fsencode(interface), address))
        (count,) = struct.unpack_from("I", buffer, len(request) - 4)
        return buffer.read(count * item_bytes)


@functools.lru_cache(maxsize=16)
def _indexes(names: bytes, wanted: re.Pattern[str]) -> dict[str, int]:
    listed = (name.partition(b"\0")[0].decode(errors="replace") for (name,) in struct.iter_unpack("32s", names))
    return {name: index for index, name in enumerate(listed) if wanted.fullmatch(name)}
