"""Stores a server's newest samples as rows, for the GPU nodes that have no agent.

Its place is in the manifest, and moves together with the rows. So a restart or an outage repeats and skips nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace
from polars import col

from stallscope_collector.clock import DAY, HOUR, MINUTE
from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.prometheus.reader import CONTEXT_S, Page, Reader, page_length_s
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import SCHEMAS, conform
from stallscope_correlator.store.writer import Change

WARM_UP_S = 15 * MINUTE
"""It begins so far back, so that the first verdicts have a past to compare with."""
LONGEST_STEP_S = 30
"""With longer rows, a stall would seem to have ended between two of them."""
SHORTEST_PAUSE_S = 15
LONGEST_BACKLOG_S = 7 * DAY
AGENT_GONE_AFTER_S = HOUR
"""Until then a silent agent keeps its node, because it may still deliver what it has measured."""
FIRST_GUESS_OF_NODES = 1024

Listener = Callable[[dict[str, pl.DataFrame]], None]


class ReadSpan(NamedTuple):
    since: int
    until: int
    page: Page


class PrometheusFollower:
    def __init__(self, delay_s: int, snapshot: Snapshot, now: int) -> None:
        self._delay_s = delay_s
        self._started = now
        self._first = (now - WARM_UP_S) // MINUTE * MINUTE
        self._resumed_from = snapshot.manifest.scraping.until or self._first
        self._nodes = FIRST_GUESS_OF_NODES

    def due(self, snapshot: Snapshot) -> int:
        """When there will be more to read."""
        scraping = snapshot.manifest.scraping
        return scraping.until + max(scraping.lag_s, self._delay_s + SHORTEST_PAUSE_S)

    def read(self, reader: Reader, snapshot: Snapshot, now: int) -> ReadSpan | None:
        """The next span. None while the server has nothing newer."""
        latest = now - self._delay_s
        since = max(snapshot.manifest.scraping.until or self._first, (now - LONGEST_BACKLOG_S) // MINUTE * MINUTE)
        if (until := min(latest, since + page_length_s(self._nodes))) <= since:
            return None
        page = reader.read(since, until, self._is_wanted(snapshot, now))
        self._nodes = len(page.nodes)
        # Samples may still be on their way to the server. A gap is final only once later ones have come.
        if (complete := min(until, page.known_until)) < until and reader.has_gpus(until, latest):
            complete = until
        step_s = page.step_s or LONGEST_STEP_S
        if (reached := complete // step_s * step_s) > since:
            return ReadSpan(since, reached, page)
        if not reader.has_gpus(latest - CONTEXT_S, latest):
            raise UserError(f"{reader.queries.server.url} has no recent series of dcgm-exporter or AMD's exporter")
        return None

    def store(self, change: Change, progress: ReadSpan, listener: Listener) -> None:
        manifest, (since, until, page) = change.manifest, progress
        agents = _agents_from(change.snapshot(), page.nodes, since)
        end = col("node").replace_strict(agents, default=until, return_dtype=pl.Int64).clip(upper_bound=until)
        kept = {table: rows.filter(col("time") <= end) for table, rows in page.frames.items()}
        frames = {table: conform(table, rows) for table, rows in kept.items() if len(rows)}
        for table, rows in frames.items():
            change.add_rows(table, rows)
        newest = dict(kept["gpu"].group_by("node").agg(col("time").max()).iter_rows()) if "gpu" in frames else {}
        manifest.latest |= {node: max(time, manifest.latest.get(node, 0)) for node, time in newest.items()}
        nodes = manifest.scraping.nodes | newest
        for node in (node for node, first in agents.items() if first <= until and node in nodes):
            if manifest.latest.get(node) == nodes.pop(node):  # Its agent spells its name differently.
                del manifest.latest[node]
        lag_s = self._delay_s + (page.step_s or LONGEST_STEP_S)
        began = manifest.scraping.since or since
        manifest.scraping = replace(manifest.scraping, since=began, until=until, lag_s=lag_s, nodes=nodes)
        if frames:
            manifest.analyse_from(since + 1, until, newest)
            listener(frames)

    def _is_wanted(self, snapshot: Snapshot, now: int) -> Callable[[str], bool]:
        manifest, short = snapshot.manifest, node_names.known(snapshot).short
        with_agents = {
            short(node)
            for node, last in _agents(snapshot).items()
            if last > self._resumed_from - AGENT_GONE_AFTER_S and max(last, self._started) > now - AGENT_GONE_AFTER_S
        }
        # A node is read up to its agent's first row.
        in_handover = {short(node) for node, last in manifest.scraping.nodes.items() if last == manifest.scraping.until}
        return lambda node: short(node) not in with_agents or short(node) in in_handover


def _agents(snapshot: Snapshot) -> dict[str, int]:
    """The nodes whose newest row is an agent's, with its time."""
    manifest = snapshot.manifest
    return {node: last for node, last in manifest.latest.items() if last > manifest.scraping.nodes.get(node, 0)}


def _agents_from(snapshot: Snapshot, nodes: set[str], since: int) -> dict[str, int]:
    """For those of the nodes whose agents have reported after `since`: the end of the time before they did."""
    short = node_names.known(snapshot).short
    reporting = {short(node) for node, last in _agents(snapshot).items() if last > since}
    scraped = {short(node): node for node in nodes & snapshot.manifest.scraping.nodes.keys()}
    first = {node: since for node in nodes if short(node) in reporting}
    if taken_over := reporting & scraped.keys():
        rows = [snapshot.scan(file) for file in snapshot.files("gpu", since + 1)]
        times = pl.concat([pl.LazyFrame(schema=SCHEMAS["gpu"]), *rows], how="diagonal")
        own = times.filter(col("interval_ms").is_null()).group_by("node").agg(col("time").dt.epoch("s").min() - 1)
        first |= {scraped[short(node)]: time for node, time in own.collect().iter_rows() if short(node) in taken_over}
    return first
