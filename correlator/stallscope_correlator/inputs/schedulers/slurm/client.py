"""The interface of a Slurm client, and the decoding of JSON replies. Each method is one call to Slurm."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Protocol, TypeVar

import msgspec

from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt

NOTHING_FOUND = 9003

Entries = list[dict[str, Any]]
Result = TypeVar("Result")
Entry = TypeVar("Entry")

log = logging.getLogger(__name__)


class SlurmClient(Protocol):
    async def jobs(self) -> Entries: ...

    async def nodes(self) -> Entries: ...

    async def reservations(self) -> Entries: ...

    async def accounted(self, since: int, until: int) -> list[SlurmAttempt]:
        """Every attempt that waited or ran at some time between the two, with its whole span."""


async def parsed(what: str, parse: Callable[[], Result]) -> Result:
    """Parse off the event loop."""
    try:
        return await asyncio.to_thread(parse)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise SchedulerError(f"cannot read {what}: {_described(error):.200}") from None


def _described(error: Exception) -> str:
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)


def entries(reply: str, key: str, fields: Collection[str] = ()) -> Entries:
    """A list from a JSON reply, whole or with only some `fields`. A reply that reports errors is not trusted.

    A decoder holds the interpreter's lock, so the entries are decoded one by one, and the event loop runs in between.
    """
    document = sections(reply)
    if message := error_messages(document):
        raise SchedulerError(f"Slurm cannot list its {key}: {message}")
    listed = msgspec.json.decode(document[key], type=list[msgspec.Raw])
    if not fields:
        return [msgspec.json.decode(each) for each in listed]
    decoder = msgspec.json.Decoder(msgspec.defstruct("Entry", [(name, Any, None) for name in fields]))
    return [msgspec.structs.asdict(decoder.decode(each)) for each in listed]


def sections(reply: str) -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(reply, type=dict[str, msgspec.Raw])


def error_messages(document: Mapping[str, msgspec.Raw]) -> str:
    reported = msgspec.json.decode(document.get("errors", b"[]")) or ()
    errors = (each for each in reported if each.get("error_number") != NOTHING_FOUND)
    return "; ".join(str(each.get("error") or each.get("description") or each) for each in errors)[:300]


def readable(rows: Iterable[Entry], read: Callable[[Entry], SlurmAttempt | None]) -> list[SlurmAttempt]:
    """One damaged accounting record must not hide the others for ever."""
    attempts = []
    for row in rows:
        try:
            attempts.append(read(row))
        except ValueError as error:
            log.warning("skipped an accounting record, because %s", error)
    return [each for each in attempts if each]
