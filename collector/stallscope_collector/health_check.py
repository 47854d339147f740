"""Asks the correlator whether this node has a hardware fault, for `stallscope-agent health`."""

from urllib.parse import quote

import aiohttp
import msgspec

from stallscope_collector import wire
from stallscope_collector.client import logged_in
from stallscope_collector.errors import UserError
from stallscope_collector.settings import AgentSettings

TIMEOUT_S = 20


class NodeHealth(msgspec.Struct, frozen=True):
    node: str
    healthy: bool
    reason: str
    incident: str | None = None
    out_of_service: bool = False


async def ask(settings: AgentSettings) -> NodeHealth:
    if settings.exposes_token and not settings.insecure:
        raise UserError(f"the token would go to {settings.correlator} unencrypted: write https://")
    url = f"{settings.correlator.rstrip('/')}/v1/health/{quote(settings.node, safe='')}"
    try:
        async with (
            logged_in(settings.security.token_file, settings.security.ca_file) as session,
            session.get(url, timeout=aiohttp.ClientTimeout(TIMEOUT_S), allow_redirects=False) as reply,
        ):
            if reply.status != 200:
                raise UserError(msgspec.json.decode(await reply.read(), type=wire.Refusal).error)
            return msgspec.json.decode(await reply.read(), type=NodeHealth)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
        raise UserError(f"no answer from the correlator at {settings.correlator}: {error or 'timed out'}") from None
