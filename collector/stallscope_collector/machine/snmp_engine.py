"""Single SNMP requests through pysnmp. Importing this costs 40 MB, so only `snmp.py` does, on first use.

It uses the command generators under `hlapi`, which would look up every OID in MIBs at three times the cost.
"""

import asyncio
import errno
import socket
from collections.abc import Sequence
from typing import Any

from pyasn1.error import PyAsn1Error
from pyasn1.type import univ
from pysnmp.entity.rfc3413 import cmdgen
from pysnmp.error import PySnmpError
from pysnmp.hlapi.v3arch import asyncio as hlapi
from pysnmp.hlapi.v3arch.asyncio.lcd import CommandGeneratorLcdConfigurator
from pysnmp.proto import errind
from pysnmp.proto.api import v2c

from stallscope_collector.machine.snmp_access import AUTHENTICATION, PRIVACY, Access, Agent, Oid, Value

RETRIES = 1
TOO_BIG = 1
TIMEOUT_ADVICE = {
    False: "A wrong community only times out too: check it, the address, and that the device allows this host by v2c",
    True: "A wrong context or privacy key may only time out too: check them, the address, and that v3 is switched on",
}
REFUSALS = {
    errind.UnknownUserName: "the device does not know the user: check `username` in the credentials",
    errind.WrongDigest: "the device refused the login: check `auth_key` and `auth_protocol`",
    errind.AuthenticationFailure: "the device refused the login: check `auth_key` and `auth_protocol`",
    errind.DecryptionError: "the device cannot decrypt the request: check `privacy_key` and `privacy_protocol`",
    errind.UnsupportedSecurityLevel: "the user has another security level: check which of the two keys it needs",
}

_engines: dict[tuple[asyncio.AbstractEventLoop, Access | None], tuple[asyncio.Task[Any], asyncio.Task[None]]] = {}


class SnmpSession:
    def __init__(self, agent: Agent, access: Access, engine: Any, address: str) -> None:
        self._agent, self._is_v3, self._engine, self._address = agent, access.community is None, engine, address

    async def get(self, oids: Sequence[Oid]) -> list[tuple[Oid, Value | None]]:
        return await self._request(cmdgen.GetCommandGenerator(), oids)

    async def get_bulk(self, oids: Sequence[Oid], rows: int) -> list[tuple[Oid, Value | None]]:
        return await self._request(cmdgen.BulkCommandGenerator(), oids, 0, rows)

    async def _request(self, generator: Any, oids: Sequence[Oid], *counts: int) -> list[tuple[Oid, Value | None]]:
        reply: asyncio.Future[tuple[Any, ...]] = asyncio.get_running_loop().create_future()

        def answered(_engine: object, _handle: object, *outcome: Any) -> None:
            if not reply.done():
                reply.set_result(outcome)

        asked = [(oid, v2c.null) for oid in oids]
        generator.send_varbinds(self._engine, self._address, None, self._agent.context, *counts, asked, answered)
        try:  # After a reply that it cannot decode, pysnmp may never call back.
            fault, status, _, pairs, _ = await asyncio.wait_for(reply, self._agent.timeout_s + 1)
        except TimeoutError:
            fault = errind.requestTimedOut
        if isinstance(fault, errind.RequestTimedOut):
            raise OSError(errno.ETIMEDOUT, f"no answer in {self._agent.timeout_s:g} s. {TIMEOUT_ADVICE[self._is_v3]}")
        if type(fault) in REFUSALS:
            raise OSError(errno.EACCES, REFUSALS[type(fault)])
        if fault:
            raise OSError(errno.EPROTO, f"the request failed: {fault}")
        if status:
            advice = f"the device answered {status.prettyPrint()}: check that the login may read these objects"
            raise OSError(errno.EMSGSIZE if status == TOO_BIG else errno.EPROTO, advice)
        return [(oid.asTuple(), _plain(value)) for oid, value in pairs]


async def connect(agent: Agent, access: Access) -> SnmpSession:
    engine = await _engine_for(access)
    kind = hlapi.Udp6TransportTarget if ":" in agent.host else hlapi.UdpTransportTarget
    try:
        target = await kind.create((agent.host, agent.port), timeout=agent.timeout_s / (RETRIES + 1), retries=RETRIES)
    except (PySnmpError, UnicodeError):
        raise OSError(socket.EAI_NONAME, f"the name {agent.host} cannot be resolved: check the address") from None
    try:
        address, _ = CommandGeneratorLcdConfigurator().configure(engine, _login(access), target, agent.context)
    except (PySnmpError, PyAsn1Error):  # Its message would quote the value.
        raise OSError(errno.EINVAL, "SNMP does not allow these credentials: check their lengths") from None
    return SnmpSession(agent, access, engine, address)


async def _engine_for(access: Access) -> Any:
    """An engine takes 0.1 s to make, so it is shared. It holds one set of keys for a user, so logins do not share."""
    key = asyncio.get_running_loop(), None if access.community else access
    if key not in _engines:
        making = asyncio.create_task(asyncio.to_thread(hlapi.SnmpEngine))
        _engines[key] = making, asyncio.create_task(_close_with_the_loop(key, making))
    return await asyncio.shield(_engines[key][0])


async def _close_with_the_loop(key: Any, making: asyncio.Task[Any]) -> None:
    try:
        engine = await making
        try:
            await asyncio.Event().wait()
        finally:
            engine.close_dispatcher()
    finally:
        del _engines[key]


def _login(access: Access) -> Any:
    if access.community:
        return hlapi.CommunityData(access.community.encode())
    return hlapi.UsmUserData(
        (access.username or "").encode(),
        access.auth_key and access.auth_key.encode(),
        access.privacy_key and access.privacy_key.encode(),
        getattr(hlapi, AUTHENTICATION[access.auth_protocol]) if access.auth_key else None,
        getattr(hlapi, PRIVACY[access.privacy_protocol]) if access.privacy_key else None,
    )


def _plain(value: Any) -> Value | None:
    if isinstance(value, univ.Null):  # Also noSuchObject, noSuchInstance and endOfMibView.
        return None
    if isinstance(value, univ.Integer):
        return int(value)
    return value.asOctets().decode("latin-1") if isinstance(value, univ.OctetString) else str(value)
