"""The input of the checks: settings, stored data and the correlator's metrics. Each is read once, when needed."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from stallscope_collector.errors import UserError
from stallscope_correlator.app.doctor.port import Port
from stallscope_correlator.app.doctor.result import UncheckedError
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.query.catalogue import Catalogue

LATELY_S = 120
"""Longer than the pause between two rows of any source that a check asks about."""

Row = dict[str, Any]


def _free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


@dataclass
class Installation:
    settings: CorrelatorSettings
    now: int
    port: Port
    free_bytes: Callable[[Path], int] = _free_bytes

    @cached_property
    def snapshot(self) -> Snapshot:
        try:
            return Snapshot.of(self.settings.data)
        except (UserError, OSError):
            raise UncheckedError("The data directory cannot be read.") from None

    @cached_property
    def newest(self) -> int | None:
        return max(self.snapshot.manifest.latest.values(), default=None)

    @cached_property
    def agents(self) -> list[Row]:
        if not (rows := self.rows("agents")):
            raise UncheckedError("No agent has reported its health lately.")
        return rows

    @cached_property
    def signals(self) -> dict[str, Row]:
        """Of the nodes that have agents."""
        if not (rows := self.rows("signals")):
            raise UncheckedError("No node with GPUs reports.")
        return {node: row for row in rows if (node := row.pop("node")) not in self.scraped_signals}

    @cached_property
    def scraped_signals(self) -> dict[str, Row]:
        scraped = self.snapshot.manifest.scraping.nodes
        return {
            node: row
            for row in (self.rows("scraped_signals") if scraped else ())
            if (node := row.pop("node")) in scraped
        }

    def rows(self, name: str) -> list[Row]:
        """Those of a query in `sql/`."""
        query = database.sql_file(__package__, f"sql/{name}").format(now=self.now, since=self.now - LATELY_S)
        connection, catalogue = self._views
        catalogue.define(self.snapshot, query)
        return database.as_dicts(connection.execute(query))

    def metric(self, name: str) -> dict[str, float]:
        """The running correlator's values, by the value of their labels."""
        if isinstance(page := self._metrics, UserError):
            raise UncheckedError(f"The correlator's metrics cannot be read: {page}")
        samples = (each for family in text_string_to_metric_families(page) for each in family.samples)
        return {" ".join(each.labels.values()): each.value for each in samples if each.name == name}

    @cached_property
    def _metrics(self) -> str | UserError:
        try:
            return self.port.metrics()
        except UserError as error:
            return error

    @cached_property
    def _views(self) -> tuple[Connection, Catalogue]:
        connection = database.connect()
        return connection, Catalogue(connection)
