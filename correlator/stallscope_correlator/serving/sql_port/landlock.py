"""Linux's Landlock, by which a process gives up rights for good. It binds the calling thread and those it starts."""

import ctypes
import os
import struct
from collections.abc import Iterable
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in range(1, 6))
_MAKE_DIR, _MAKE_FILE, _TRUNCATE = 1 << 7, 1 << 8, 1 << 14
_READ = _READ_FILE | _READ_DIR
_WRITE = _READ | _WRITE_FILE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _TRUNCATE
_FILE_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
_BIND_AND_CONNECT = _SOCKETS_AND_SIGNALS = 0b11

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """0 where the kernel lacks it, or a container hides it."""
    try:
        return _call(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def confine(readable: Iterable[Path], writable: Path) -> None:
    """Forbid every other path, running programs and, on newer kernels, TCP and signals to other processes."""
    abi = version()
    handled = (1 << _FILE_RIGHTS_BY_VERSION.get(abi, 16)) - 1
    rights = struct.pack("=3Q", handled, _BIND_AND_CONNECT * (abi >= 4), _SOCKETS_AND_SIGNALS * (abi >= 6))
    ruleset = _call(_CREATE_RULESET, rights, len(rights), 0)
    try:
        for path in filter(os.path.exists, readable):
            _allow(ruleset, path, _READ if path.is_dir() else _READ_FILE)
        _allow(ruleset, writable, _WRITE & handled)
        _libc.prctl(*map(ctypes.c_long, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
        _call(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _call(*arguments: int | bytes) -> int:
    result: int = _libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
