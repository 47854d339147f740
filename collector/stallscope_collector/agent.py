"""The running agent: sources to batches, batches to the spool, the spool to the correlator."""

import asyncio
import logging
import signal
from contextlib import suppress

from stallscope_collector import __version__, disk, wire
from stallscope_collector.address import Address, listening_address
from stallscope_collector.batcher import BATCH_S, Batcher
from stallscope_collector.bookmarks import Bookmarks
from stallscope_collector.client import logged_in
from stallscope_collector.clock import STEP_S, SharedClock
from stallscope_collector.clock_history import ClockHistory, kernel_boot
from stallscope_collector.connections import Connections
from stallscope_collector.errors import UserError
from stallscope_collector.exchange import DeliveryError
from stallscope_collector.machine import Machine
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.metrics import AgentMetrics
from stallscope_collector.sampler import Sampler, ticks
from stallscope_collector.sender import Sender
from stallscope_collector.service import listening, metrics_app, only_with_token, together
from stallscope_collector.settings import AgentSettings
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.spool import Spool
from stallscope_collector.tables.agent import AgentHealth
from stallscope_collector.tls import Certificate

LAST_DELIVERY_S = 2
MOST_UNSPOOLED = 720
MOST_SCRAPERS = 64

log = logging.getLogger(__name__)


async def run(settings: AgentSettings, machine: Machine, clock: SharedClock) -> None:
    """Run until cancelled."""
    address, security = _safe_address(settings), settings.security
    certificate = Certificate(security.certificate, security.key) if security.certificate and security.key else None
    checks = [only_with_token(security.metrics_token_file)] if security.metrics_token_file else []
    if isinstance(machine, LiveMachine):  # A GPU cannot be reset, nor its driver unloaded, while NVML is open.
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, machine.want_nvml, False)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, machine.want_nvml, True)
    with disk.exclusive(settings.spool):
        spool = Spool(settings.spool, settings.spool_limit_mib * 2**20)
        async with logged_in(security.token_file, security.ca_file) as session:
            history = ClockHistory(settings.spool, kernel_boot())
            sender = Sender(session, settings.correlator, spool, clock, history=history)
            agent = _Agent(settings, machine, clock, history, spool, sender)
            app = metrics_app(agent.metrics, middlewares=checks)
            async with listening(app, address, certificate, Connections(MOST_SCRAPERS)) as bound:
                metrics = f"{'https' if certificate else 'http'}://{bound}/metrics"
                log.info("agent on %s sends to %s; metrics at %s", settings.node, settings.correlator, metrics)
                try:
                    await together(agent.sample, agent.write, sender.run)
                finally:
                    await agent.finish()


def _safe_address(settings: AgentSettings) -> Address:
    if settings.exposes_token and not settings.insecure:
        raise UserError(
            f"the token would go to {settings.correlator} unencrypted: write https://. "
            "On a network that you trust, allow it with --insecure or `insecure = true`."
        )
    is_secured = bool(settings.security.certificate and settings.security.metrics_token_file)
    advice = "Set `certificate`, `key` and `metrics_token_file` under [agent.security]. "
    return listening_address(settings.listen, insecure=settings.insecure or is_secured, advice=advice)


class _Agent:
    def __init__(
        self,
        settings: AgentSettings,
        machine: Machine,
        clock: SharedClock,
        history: ClockHistory,
        spool: Spool,
        sender: Sender,
    ) -> None:
        self._bookmarks = Bookmarks(settings.spool)
        runners = SourceRunners(options=settings.sources, bookmarks=self._bookmarks.sources)
        self._sampler = Sampler(runners, machine)
        self._batcher = Batcher(settings.node)
        self._clock = clock
        self._history = history
        self._dated_by = clock.epoch, False
        """The epoch of the clock that dated the batcher's rows, and whether that is the shared one."""
        self._spool = spool
        self._sender = sender
        # The spool may share the very disk that is stalling, so sampling does not wait for it.
        self._unspooled: asyncio.Queue[tuple[wire.Batch, float]] = asyncio.Queue(MOST_UNSPOOLED)
        self.metrics = AgentMetrics(runners, spool, sender, clock)

    async def sample(self) -> None:
        async for tick in ticks(self._clock):
            epoch, on_shared_clock = self._clock.epoch, self._clock.correction is not None
            if abs(epoch - self._dated_by[0]) > STEP_S or on_shared_clock != self._dated_by[1]:
                self._enqueue(self._batcher.close())
            self._dated_by = epoch, on_shared_clock
            rows = await self._sampler.sample(tick)
            self.metrics.observe(rows)
            if tick % BATCH_S == 0:
                rows.append(wire.Stamped(tick, self._health()))
            self._enqueue(self._batcher.add(tick, rows, on_shared_clock=on_shared_clock))

    async def write(self) -> None:
        while True:
            await asyncio.to_thread(self._spool_batch, *await self._unspooled.get())
            self._sender.spooled.set()

    async def finish(self) -> None:
        """Spool what was sampled, and make one brief attempt to deliver it."""
        self._enqueue(self._batcher.close())
        while not self._unspooled.empty():
            await asyncio.to_thread(self._spool_batch, *self._unspooled.get_nowait())
        await self._sampler.close()
        with suppress(DeliveryError, TimeoutError):
            await asyncio.wait_for(self._sender.drain(), LAST_DELIVERY_S)

    def _spool_batch(self, batch: wire.Batch, epoch: float) -> None:
        self._history.note(batch, epoch)
        self._spool.add(batch)
        self._bookmarks.note(batch)

    def _enqueue(self, batches: list[wire.Batch]) -> None:
        for batch in batches:
            if self._unspooled.full():
                self._unspooled.get_nowait()
                self._spool.lost["dropped"] += 1
            self._unspooled.put_nowait((batch, self._dated_by[0]))

    def _health(self) -> AgentHealth:
        offset = self._clock.node_offset()
        return AgentHealth(
            version=__version__,
            clock_offset_ms=None if offset is None else round(offset * 1000),
            spooled_batches=len(self._spool),
            lost_batches_total=self._spool.lost.total(),
        )
