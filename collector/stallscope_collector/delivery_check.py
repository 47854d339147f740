"""Tries delivery for `stallscope-agent check`, with a batch that holds no rows."""

import uuid

from stallscope_collector import wire
from stallscope_collector.client import logged_in
from stallscope_collector.clock import SharedClock
from stallscope_collector.exchange import CorrelatorClient, DeliveryError
from stallscope_collector.settings import AgentSettings


async def try_delivery(settings: AgentSettings) -> tuple[str, str]:
    """A status like a source's, and the reason."""
    url, clock = settings.correlator, SharedClock()
    if settings.exposes_token and not settings.insecure:
        return "failing", f"the token would go to {url} unencrypted: write https://"
    async with logged_in(settings.security.token_file, settings.security.ca_file) as session:
        correlator = CorrelatorClient(session, url, clock)
        try:
            await correlator.send(wire.Batch(settings.node, f"check-{uuid.uuid4().hex}", 0, {}))
        except DeliveryError as error:
            if error.status is None and url == AgentSettings().correlator:
                return "absent", f"no correlator at the default address, {url}. Give --correlator to try another"
            return "failing", f"{url} does not take batches from {settings.node}: {error}"
    return "ok", f"{url} takes batches from {settings.node}. The clocks differ by {abs(clock.correction or 0):.1f} s"
