"""The four questions that are put to Slurm. Each is one call, whatever the number of jobs."""

import asyncio
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar

from stallscope_correlator.schedulers import SchedulerError
from stallscope_correlator.schedulers.slurm.attempts import Attempt

NOTHING_FOUND = 9003

Entries = list[dict[str, Any]]
Result = TypeVar("Result")
Entry = TypeVar("Entry")

log = logging.getLogger(__name__)


class Source(Protocol):
    async def jobs(self) -> Entries: ...

    async def nodes(self) -> Entries: ...

    async def reservations(self) -> Entries: ...

    async def accounted(self, since: int, until: int) -> list[Attempt]:
        """Every attempt that waited or ran at some time between the two, with its whole span."""


async def parsed(what: str, parse: Callable[[], Result]) -> Result:
    """Parse off the event loop."""
    try:
        return await asyncio.to_thread(parse)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise SchedulerError(f"cannot read {what}: {error!r:.200}") from None


def entries(reply: str, key: str) -> Entries:
    """A list from a JSON reply. One that reports errors is not to be trusted, whatever its status."""
    document = json.loads(reply)
    if complaint := complaints(document):
        raise SchedulerError(f"Slurm cannot list its {key}: {complaint}")
    return list(document[key])


def complaints(document: Mapping[str, Any]) -> str:
    errors = (each for each in document.get("errors") or () if each.get("error_number") != NOTHING_FOUND)
    return "; ".join(str(each.get("error") or each.get("description") or each) for each in errors)[:300]


def readable(rows: Iterable[Entry], read: Callable[[Entry], Attempt | None]) -> list[Attempt]:
    """One damaged accounting record must not hide the others for ever."""
    attempts = []
    for row in rows:
        try:
            attempts.append(read(row))
        except ValueError as error:
            log.warning("skipped an accounting record, because %s", error)
    return [each for each in attempts if each]
