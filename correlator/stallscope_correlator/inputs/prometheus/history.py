"""Stores a server's history a page at a time, and remembers which spans it has."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import polars as pl
from polars import col

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_correlator.inputs.prometheus.client import TENANT
from stallscope_correlator.inputs.prometheus.reader import Page, Reader, page_length_s
from stallscope_correlator.store import imports, inbox, node_names, state_files
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot

PROGRESS = "prometheus.json"
FIRST_GUESS_OF_NODES = 64


class FetchedSpans(state_files.StateFile, frozen=True, kw_only=True):
    spans: dict[str, list[tuple[int, int]]] = msgspec.field(default_factory=dict)
    """Those that are stored whole, by a digest of the server and of what it was asked."""


@dataclass
class FetchResult:
    gpu_seconds: int = 0
    nodes: set[str] = field(default_factory=set)
    with_hosts: set[str] = field(default_factory=set)
    """The nodes for which node_exporter had series too."""
    measured_live: set[str] = field(default_factory=set)
    """The nodes whose time is, from some moment on, an agent's or the follower's."""
    impossible: int = 0
    found: bool = False


@dataclass
class HistoryFetcher:
    folder: Path
    reader: Reader
    result: FetchResult = field(default_factory=FetchResult)

    def fetch(self, since: int, until: int) -> Iterator[int]:
        """Between two whole minutes. Yields how far it has come."""
        path, warnings = self.folder / PROGRESS, self.reader.queries.server.warnings
        progress = state_files.read(path, FetchedSpans, "asking for everything again") or FetchedSpans()
        done, nodes = progress.spans.setdefault(self._digest(), []), FIRST_GUESS_OF_NODES
        live_from = _measured_live_from(Snapshot.of(self.folder), since, until)
        while since < until:
            if end := next((end for start, end in done if start <= since < end), None):
                self.result.found = True
            else:
                end, warned = (
                    min(since + page_length_s(nodes), until, *(a for a, _ in done if a > since)),
                    len(warnings),
                )
                page = self._fetch_page(since, end, live_from)
                # A stretch without any GPU says nothing about how many come after it.
                nodes = len(page.nodes) or nodes
                if page.nodes and len(warnings) == warned:
                    start = min((a for a, b in done if b == since), default=since)
                    done[:] = [*((a, b) for a, b in done if b != since), (start, end)]
                    state_files.write(path, progress)
            yield (since := min(end, until))

    def _fetch_page(self, since: int, until: int, live_from: dict[str, int]) -> Page:
        snapshot, result = Snapshot.of(self.folder), self.result
        short = node_names.known(snapshot).short
        page = self.reader.read(since, until, lambda node: live_from.get(short(node), until) > since)
        ends = {node: live_from[short(node)] for node in page.nodes if live_from.get(short(node), until) < until}
        is_before = col("time") <= col("node").replace_strict(ends, default=until, return_dtype=pl.Int64)
        if new := imports.unstored(snapshot, {table: rows.filter(is_before) for table, rows in page.frames.items()}):
            inbox.submit_import(self.folder, new)
            result.gpu_seconds += int(new["gpu"]["interval_ms"].sum()) // 1000
            result.nodes |= set(new["gpu"]["node"].unique())
            result.with_hosts |= {
                node for rows in new.keys() & {"host", "rdma_port"} for node in new[rows]["node"].unique()
            }
            result.impossible += page.impossible.total()
        result.found |= bool(page.nodes)
        result.measured_live |= ends.keys()
        return page

    def _digest(self) -> str:
        queries = self.reader.queries
        asked = queries.server.url, queries.server.headers.get(TENANT), queries.selector, self.reader.node_label
        return hashlib.sha256(repr(asked).encode()).hexdigest()[:16]


def _measured_live_from(snapshot: Snapshot, since: int, until: int) -> dict[str, int]:
    """By short name: the minute of each node's first live row. No later time is imported, so none counts twice."""
    short = node_names.known(snapshot).short

    def first_times(files: list[DataFile], earlier_s: int = 0) -> dict[str, int]:
        first = (col("time").dt.epoch("s").min() - earlier_s) // MINUTE * MINUTE
        found = [row for file in files for row in snapshot.scan(file).group_by("node").agg(first).collect().rows()]
        return {short(node): time for node, time in sorted(found, key=lambda row: -row[1])}

    hours = first_times(snapshot.files("gpu_holder_hours", last=until))
    minutes = first_times(snapshot.files("gpu_holder_minutes", since - HOUR, until + HOUR))
    raw = first_times([file for file in snapshot.files("gpu_holder", last=until + MINUTE) if file.stage == "new"], 1)
    rolled_up = hours | {node: time for node, time in minutes.items() if time < hours.get(node, 0) + HOUR}
    return {node: min(rolled_up.get(node, until), raw.get(node, until)) for node in rolled_up.keys() | raw.keys()}
