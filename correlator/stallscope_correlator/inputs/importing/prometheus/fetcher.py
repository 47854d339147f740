"""Stores a server's history a page at a time, and remembers which hours it has."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
import polars as pl

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_collector.tables import TABLES
from stallscope_correlator.common.records.imports import ImportedGpu
from stallscope_correlator.inputs.importing.prometheus import hosts, ledger, node_names
from stallscope_correlator.inputs.importing.prometheus.client import TENANT, PrometheusClient
from stallscope_correlator.inputs.importing.prometheus.gpus import PATTERN, Gpus
from stallscope_correlator.inputs.importing.prometheus.series import SeriesPage
from stallscope_correlator.store import records, state_files
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.housekeeping.roll_up import add_minutes
from stallscope_correlator.store.node_names import known as known_names
from stallscope_correlator.store.writer import Change, Store

PROGRESS = "prometheus.json"
GPU_HOURS_PER_PAGE = 4000
LONGEST_PAGE_HOURS = 24


class FetchedHours(state_files.StateFile, frozen=True, kw_only=True):
    hours: dict[str, set[int]] = msgspec.field(default_factory=dict)
    """Those that are stored whole, by a digest of the server and of what it was asked."""


@dataclass
class FetchResult:
    gpu_minutes: int = 0
    nodes: set[str] = field(default_factory=set)
    with_hosts: set[str] = field(default_factory=set)
    """The nodes for which node_exporter had series too."""
    left_to_agents: set[str] = field(default_factory=set)
    impossible: int = 0
    found: bool = False


@dataclass
class Fetcher:
    store: Store
    server: PrometheusClient
    selector: str = ""
    node_label: str | None = None
    window_s: int = MINUTE
    outcome: FetchResult = field(default_factory=FetchResult)

    def fetch(self, since: int, until: int) -> Iterator[int]:
        """Yields how far it has come."""
        path, agents = self.store.folder / PROGRESS, ledger.agents(self.store.snapshot())
        progress = state_files.read(path, FetchedHours, "asking for every hour again") or FetchedHours()
        done, gpus = progress.hours.setdefault(self._digest(), set()), GPU_HOURS_PER_PAGE
        while since < until:
            hours = min(max(GPU_HOURS_PER_PAGE // max(gpus, 1), 1), LONGEST_PAGE_HOURS)
            if since // HOUR in done:
                self.outcome.found, end = True, (since // HOUR + 1) * HOUR
            else:
                end, warnings = min((since // HOUR + hours) * HOUR, until), len(self.server.warnings)
                gpus = self._store(SeriesPage(self.server, self.selector, self.window_s, since, end), agents)
                if gpus and len(self.server.warnings) == warnings:
                    done |= set(range(-(-since // HOUR), end // HOUR))
                    state_files.write(path, progress)
                compact(self.store)
            yield (since := min(end, until))

    def _store(self, page: SeriesPage, agents: dict[str, int]) -> int:
        """Return how many GPUs the page has."""
        metrics = page.metrics(f"{PATTERN}|{hosts.PATTERN}")
        gpus = Gpus(page, metrics)
        names = node_names.NodeNames(self.node_label, [*gpus.introductions(), *hosts.introductions(page, metrics)])
        gpus.read(names)
        if (levels := gpus.levels.rows()).is_empty():
            return 0
        short_name = known_names(self.store.snapshot(), also=levels["node"].unique()).short
        nodes = {short_name(node): node for node in levels["node"].unique()}
        ends = {node: agents[host] for host, node in nodes.items() if agents.get(host, page.until) < page.until}
        of_hosts = hosts.read(page, metrics, names, lambda name: nodes.get(short_name(name)))
        others = {grid.table: grid.rows() for grid in (gpus.counters, *of_hosts)}
        with self.store.change() as change:
            if not (new := _add(change, "gpu", levels, ends)).is_empty():
                _add(change, "gpu_info", gpus.info(new), ends)
                records.put(change, ImportedGpu, gpus.spells(new))
            for table, rows in others.items():
                _add(change, table, rows, ends)
        self.outcome.found = True
        self.outcome.gpu_minutes += len(new)
        self.outcome.nodes |= {*new["node"].unique()}
        self.outcome.with_hosts |= {node for table in hosts.COLUMNS for node in others[table]["node"].unique()}
        self.outcome.left_to_agents |= ends.keys()
        self.outcome.impossible += gpus.levels.impossible
        return levels["gpu"].n_unique()

    def _digest(self) -> str:
        asked = self.server.url, self.server.headers.get(TENANT), self.selector, self.node_label, self.window_s
        return hashlib.sha256(repr(asked).encode()).hexdigest()[:16]


def _add(change: Change, table: str, rows: pl.DataFrame, ends: dict[str, int]) -> pl.DataFrame:
    """Store and return the rows from before their node's end, for minutes that are not stored yet."""
    if rows.is_empty():
        return rows
    first, last = rows.select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
    # A GPU is known by its UUID, so it is not stored again under another name for its node.
    owner = "gpu" if "gpu" in rows.columns else "node"
    new = rows.filter(pl.col("time") < pl.col("node").replace_strict(ends, default=last + 1, return_dtype=pl.Int64))
    new = new.unique(["time", owner, *(name for name in ("device", "port") if name in rows.columns)])
    for part in change.manifest.files.of(f"{table}_minutes", first, last):
        new = new.join(change.scan(part).select(pl.col("time").dt.epoch("s"), owner).collect(), ["time", owner], "anti")
    # Where minutes have been removed, nothing tells whether an hour already holds them.
    new = new.filter(pl.col("time") >= change.manifest.minutes_from)
    if not new.is_empty():
        counts = [name for name in new.columns if name in TABLES[table].columns and _is_count(table, name)]
        timed = {"interval_ms": MINUTE * 1000} if "interval_ms" in TABLES[table].columns else {}
        add_minutes(change, table, new.with_columns(pl.col(counts).round(), **timed))
    return new


def _is_count(table: str, column: str) -> bool:
    return TABLES[table].columns[column].kind == "increase"
