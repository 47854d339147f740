"""Parses cells that hold host names or host lists."""

import re

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown

_HOST_NAME = re.compile(r"\w[\w.:-]*", re.ASCII)


def listed(cell: str) -> tuple[str, ...]:
    """Each name once, without checking that it is a host name."""
    try:
        return tuple(dict.fromkeys(hostlist.expand(cell.replace(";", ","))))
    except UserError as error:
        raise ValueError(str(error)) from None


def checked(cell: str) -> tuple[str, ...]:
    """Blanks separate the names in a host list, so `gpu01 - gpu04` or `Server 2` would be read as one."""
    names = listed(cell)
    if not all(map(_HOST_NAME.fullmatch, names)) or len({name.isdecimal() for name in names}) > 1:
        raise ValueError(f"{shown(cell)} is not a host name, or a list such as gpu[01-04]")
    return names
