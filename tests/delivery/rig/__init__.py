"""An agent that numbers its rows, a link that fails, and a correlator. All that happens to them is a fault's doing."""

import urllib.request
from contextlib import ExitStack, suppress

from prometheus_client.parser import text_string_to_metric_families

from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store.writer import open_store
from tests.delivery.rig import account, processes
from tests.delivery.rig.link import linking
from tests.support.commands import eventually, free_port, output

HURRIED_S, IDLE_S = 0.05, 10**6
"""Between a correlator's cycles. An idle one has only its first, and leaves what it is sent in its log."""


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.data, self.spool = folder, folder / "data", folder / "spool"
        self.spool.mkdir()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.link = self.enter_context(linking(self.port))
        self.tally = processes.FORKS.RawValue(processes.Tally)
        self.tally.now = processes.BEGAN
        self.agent = self.correlator = None
        self.destroyed = 0
        """Rows in log records that a fault has damaged. The correlator can count only their bytes."""
        self._unfinished = set()
        self.callback(self.kill)

    def start_agent(self, limit_bytes=2**30):
        self.agent = processes.start(processes.agent, self.folder, self.link.url, self.spool, limit_bytes, self.tally)

    def start_correlator(self, cycle_s=IDLE_S, fate=None, **tables):
        settings = CorrelatorSettings(self.data, f"127.0.0.1:{self.port}", **tables)
        self.correlator = processes.start(processes.correlator, self.folder, settings, self.tally, cycle_s, fate)
        eventually(lambda: self.metric("reporting_nodes") is not None or not self.correlator.is_alive())
        assert fate or self.correlator.is_alive()

    def kill(self, *victims):
        for process in filter(None, victims or (self.agent, self.correlator)):
            process.kill()
            process.join()
        if not (self.agent and self.agent.is_alive()):
            self._unfinished |= set(range(self.tally.spooled, self.tally.begun))
            self.tally.wanted = self.tally.spooled = self.tally.begun

    def produce(self, rows):
        self.tally.wanted = self.tally.begun + rows
        eventually(lambda: self.tally.spooled == self.tally.wanted)

    def keep_producing(self):
        self.tally.wanted = 2**62

    def await_delivery(self):
        eventually(lambda: not account.spooled_in(self.spool))

    def metric(self, name, **labels):
        """One of the correlator's, or None while there is no answer."""
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/metrics") as reply:
            samples = (s for family in text_string_to_metric_families(reply.read().decode()) for s in family.samples)
            named = (each for each in samples if each.name == f"stallscope_correlator_{name}")
            return sum(each.value for each in named if labels.items() <= each.labels.items())
        return None

    def on_small_disk(self, folder, kib):
        folder.mkdir(exist_ok=True)
        output("mount", "-t", "tmpfs", "-o", f"size={kib}k", "tmpfs", folder)
        self.callback(output, "umount", folder)
        self.callback(self.kill)

    def check(self):
        """Kill what runs, and balance the account. A row that an agent died spooling may be there or not."""
        self.kill()
        data = self.data
        stored, pending = account.stored_in(data), account.spooled_in(self.spool) | account.logged_in(data)
        produced = set(range(self.tally.begun)) - (self._unfinished - stored.keys() - pending)
        dropped = self.tally.lost + self.destroyed + account.set_aside_in(data)
        return account.balance(produced, stored, pending, dropped)

    def settle(self):
        """With no more faults, nothing stays pending."""
        if not (self.correlator and self.correlator.is_alive()):
            self.start_correlator()
        if not (self.agent and self.agent.is_alive()):
            self.start_agent()
        self.produce(1)
        eventually(lambda: not self.tally.waiting)
        self.kill()
        with open_store(self.data) as store:
            flush_log(WriteAheadLog(self.data / "log", store.manifest.stored_segment), store)
        found = self.check()
        assert found.pending == 0
        return found
