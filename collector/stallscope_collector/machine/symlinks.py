"""Follows symbolic links, with which sysfs says where a device sits and which driver it has."""

import os

from stallscope_collector.machine import Machine

KIND = "links"


def resolve(machine: Machine, path: str) -> str:
    """Return the absolute path that `path` leads to, or raise OSError."""
    return machine.consult(KIND, path, str, lambda: os.path.realpath(path, strict=True))


def resolve_optional(machine: Machine, path: str) -> str:
    try:
        return resolve(machine, path)
    except OSError:
        return ""
