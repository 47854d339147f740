"""Reads a device by SNMP v2c or v3, with GET and GETBULK only, one request at a time."""

import asyncio
import errno
import importlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from stallscope_collector.machine import Machine, poller_files
from stallscope_collector.machine.snmp_access import Access, Agent, Oid, Value

if TYPE_CHECKING:
    from stallscope_collector.machine.snmp_engine import SnmpSession

KIND = "snmp"
VALUES_PER_REQUEST = 32  # The reply then fits one Ethernet frame, unless it is mostly text.
MOST_VALUES = 50_000

Values = dict[str, Value]
"""By OID. What the device does not have is left out."""


class Client:
    """One device. Each request is recorded under the device's `name` and its own `purpose`. Failures raise OSError."""

    def __init__(self, name: str, agent: Agent, access: Callable[[], Access]) -> None:
        """`access` reads the credentials. Only a live machine calls it, in a thread, and again after any failure."""
        self._name, self._agent, self._access = name, agent, access
        self._session: SnmpSession | None = None
        self._at_once = VALUES_PER_REQUEST

    async def get(self, machine: Machine, purpose: str, oids: Sequence[str]) -> Values:
        return await self._consult(machine, purpose, self._get, oids)

    async def walk(self, machine: Machine, purpose: str, columns: Sequence[str]) -> Values:
        return await self._consult(machine, purpose, self._walk, columns)

    async def _consult(
        self,
        machine: Machine,
        purpose: str,
        ask: Callable[["SnmpSession", list[Oid]], Awaitable[dict[Oid, Value]]],
        oids: Sequence[str],
    ) -> Values:
        async def live() -> Values:
            session, self._session = self._session or await self._connect(), None
            while True:
                try:
                    found = await ask(session, [tuple(map(int, oid.split("."))) for oid in oids])
                except OSError as error:
                    if error.errno != errno.EMSGSIZE or self._at_once == 1:
                        raise
                    self._at_once //= 2
                else:
                    self._session = session
                    return {".".join(map(str, oid)): value for oid, value in found.items()}

        return await machine.consult_async(KIND, f"{self._name} {purpose}", Values, live)

    async def _connect(self) -> "SnmpSession":
        access = await poller_files.read(self._access)
        engine = await asyncio.to_thread(importlib.import_module, f"{__name__}_engine")
        session: SnmpSession = await engine.connect(self._agent, access)
        return session

    async def _get(self, session: "SnmpSession", oids: list[Oid]) -> dict[Oid, Value]:
        pairs = []
        for start in range(0, len(oids), self._at_once):
            pairs += await session.get(oids[start : start + self._at_once])
        return {oid: value for oid, value in pairs if value is not None}

    async def _walk(self, session: "SnmpSession", columns: list[Oid]) -> dict[Oid, Value]:
        """Several columns side by side, a few rows at a time, so that little is read past their ends."""
        found: dict[Oid, Value] = {}
        reached = {column: column for column in columns}
        while batch := list(reached)[: max(self._at_once // 4, 1)]:
            rows = min(self._at_once // len(batch), 8)
            pairs = await session.get_bulk([reached[column] for column in batch], rows)
            if not pairs:
                raise OSError(errno.EMSGSIZE, "the device answers GETBULK with nothing: check its SNMP settings")
            for position, (oid, value) in enumerate(pairs):
                column = batch[position % len(batch)]
                if column in reached and value is not None and oid[: len(column)] == column and oid not in found:
                    found[oid], reached[column] = value, oid
                else:  # Its end, or a device that goes round in circles.
                    reached.pop(column, None)
            if len(found) > MOST_VALUES:
                raise OSError(errno.EFBIG, f"the walk passed the limit of {MOST_VALUES} values: check the profile")
        return found
