"""A store with scripted rows, examined one check at a time."""

from importlib import import_module
from inspect import cleandoc

from stallscope_collector.config import convert
from stallscope_correlator.app.doctor import findings
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.port import Port
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import records
from tests.support.history import MIDNIGHT, add

NOW = MIDNIGHT


class ScriptedPort(Port):
    """It answers, with a page of metrics or with an error in its place."""

    def __init__(self, settings, page):
        super().__init__(settings)
        self._page = page

    def ping(self):
        pass

    def metrics(self):
        if isinstance(self._page, Exception):
            raise self._page
        return cleandoc(self._page)


class Patient:
    def __init__(self, store):
        self.store = store
        self.free_gib = 100
        self.metrics = ""

    def add(self, table, nodes, ago=1, **columns):
        add(self.store, table, [{"time": NOW - ago, "node": node, **columns} for node in nodes.split()])

    def put(self, *given):
        with self.store.change() as change:
            records.put(change, type(given[0]), given)

    def schedule(self, nodes, state="available", gpus=8):
        self.put(*(NodeState(cluster="c", node=node, state=state, gpus=gpus, start_time=1) for node in nodes.split()))

    def installation(self, **keys):
        settings = convert({"data": self.store.folder, **keys}, CorrelatorSettings, "test")
        return Installation(settings, NOW, ScriptedPort(settings, self.metrics), lambda _: self.free_gib * 2**30)

    def check(self, name, **keys):
        check = import_module(f"stallscope_correlator.app.doctor.checks.{name}").CHECK
        found = list(findings(check, self.installation(**keys)))
        assert [each for each in found if each.status in ("problem", "warning") and not each.fix] == []
        return [f"{each.status}: {each.text}" for each in found]
