"""Reads and writes small versioned files of progress, such as cursors. Each can be rebuilt from the tables."""

import logging
from pathlib import Path
from typing import TypeVar

import msgspec

from stallscope_collector import disk

VERSION = 1

log = logging.getLogger(__name__)


class StateFile(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION


Kind = TypeVar("Kind", bound=StateFile)


def read(path: Path, kind: type[Kind], otherwise: str) -> Kind | None:
    """None if it is missing or cannot be used. `otherwise` tells the log what happens then."""
    decode = msgspec.json.decode if path.suffix == ".json" else msgspec.msgpack.decode
    try:
        content = path.read_bytes()
        if (version := decode(content, type=StateFile).version) <= VERSION:
            return decode(content, type=kind)
        log.warning("%s has format version %d, and this release reads up to %d; %s", path, version, VERSION, otherwise)
    except FileNotFoundError:
        pass
    except msgspec.DecodeError as error:
        log.warning("%s is damaged (%s); %s", path, error, otherwise)
    return None


def write(path: Path, content: StateFile) -> None:
    encode = msgspec.json.encode if path.suffix == ".json" else msgspec.msgpack.encode
    disk.write_atomically(path, encode(content))
