"""A follower with a real store, polled by hand on a clock that the test sets."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from stallscope_correlator.inputs.schedulers.follower import SchedulerFollower
from stallscope_correlator.store import records
from stallscope_correlator.store.shared import SharedStore
from stallscope_correlator.store.writer import open_store


class Following:
    def __init__(self, store, time):
        self.store, self.time = store, time

    def now(self):
        return self.time

    def follow(self, scheduler, hosts=()):
        self.follower = SchedulerFollower(scheduler, self.store, hosts, self.now)

    async def poll(self, at):
        self.time = at
        await self.follower.poll()

    def stored(self, kind, *fields):
        found = records.active(self.store.snapshot(), kind, after=0)
        return sorted((tuple(getattr(each, field) for field in fields) for each in found), key=str)


@contextmanager
def following_in(folder, time):
    with open_store(folder) as store, ThreadPoolExecutor(1) as writer:
        yield Following(SharedStore(store, writer), time)
