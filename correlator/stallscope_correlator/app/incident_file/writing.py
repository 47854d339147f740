"""Chooses the rows around an incident, and writes them to an incident file."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import polars as pl

from stallscope_collector import __version__
from stallscope_collector.errors import UserError
from stallscope_collector.tables import facility
from stallscope_correlator.app.incident_file import HEADER, VERSION, IncidentFileHeader
from stallscope_correlator.app.incident_file.pseudonyms import Pseudonyms
from stallscope_correlator.incidents.alerts.facts import IncidentDetails
from stallscope_correlator.store import node_names
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import SCHEMAS, TELEMETRY, TIME

BEFORE_S, LONGEST_S, AFTER_S = 900, 900, 180
"""Analysis needs the job's healthy past too."""
MOST_NODES = 128
ATTEMPT = ["cluster", "job", "attempt"]
_POLLED_BY = {row.table: "target" for row in facility.ROWS} | {"switch_port": "switch"}


def content(snapshot: Snapshot, details: IncidentDetails) -> tuple[bytes, IncidentFileHeader]:
    incident, jobs = details.incident, details.jobs
    start = min((each.first_time for each in jobs), default=incident.start_time or 0)
    end = min(max((each.last_time for each in jobs), default=incident.seen_time), start + LONGEST_S)
    if not snapshot.files("gpu", start, end):
        raise UserError(
            f"the raw rows of incident {incident.id} are no longer kept: see `raw_days` in [correlator.retention]"
        )
    selection = _Selection(snapshot, start - BEFORE_S, end + AFTER_S)
    hosts = selection.hosts_of(details)
    true_cause = marked.true_cause if (marked := details.last_note("right", "wrong")) else None
    header = IncidentFileHeader(VERSION, __version__, incident.cause, true_cause, start, len(hosts[MOST_NODES:]))
    pseudonyms, chosen = Pseudonyms(), selection.with_other_jobs(set(hosts[:MOST_NODES]))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(HEADER, msgspec.json.encode(header))
        for table, rows in selection.tables(chosen):
            if not rows.is_empty():
                pseudonyms.in_rows(table, rows).write_parquet(encoded := io.BytesIO())
                archive.writestr(f"{table}.parquet", encoded.getvalue())
    return file.getvalue(), header


class _Selection:
    def __init__(self, snapshot: Snapshot, since: int, until: int) -> None:
        self._snapshot, self._since, self._until = snapshot, since, until
        self._short = node_names.known(snapshot).short

    def hosts_of(self, details: IncidentDetails) -> list[str]:
        """The culprits, and then the nodes of its jobs, the worst hit first."""
        grants, nodes = self._rows("grants").collect(), list(details.incident.nodes)
        by_job = dict(grants.drop_nulls("node").group_by("job").agg(pl.col("node").sort()).rows())
        for job in (*details.jobs, *filter(None, [details.aggressor])):
            # Where no scheduler has a record of a job, only the ledger knows its nodes.
            nodes += by_job.get(job.job) or self._booked_nodes(job.job)
        return list(dict.fromkeys(map(self._short, nodes)))

    def with_other_jobs(self, hosts: set[str]) -> set[str]:
        """Healthy peers set a culprit apart. Adds the whole jobs that fit, first those that share the most with it."""
        parts: dict[str, set[str]] = defaultdict(set)
        for node, part in self._rows("wiring").select("node", "part").collect().rows():
            parts[self._short(node)].add(part)
        near = {part for host in hosts for part in parts[host]}

        def closeness(nodes: set[str]) -> tuple[bool, int]:
            return not hosts.isdisjoint(nodes), max(len(parts[node] & near) for node in nodes)

        by_job = self._rows("grants").drop_nulls("node").group_by(ATTEMPT).agg("node").sort(ATTEMPT).collect()
        chosen = set(hosts)
        for nodes in sorted(({*map(self._short, each)} for each in by_job["node"]), key=closeness, reverse=True):
            if len(chosen | nodes) <= MOST_NODES:
                chosen |= nodes
        return chosen

    def tables(self, hosts: set[str]) -> Iterator[tuple[str, pl.DataFrame]]:
        """Times are Unix seconds."""
        on_hosts = {table: self._on(self._rows(table), "node", hosts) for table in ("grants", "node_states", "wiring")}
        yield from on_hosts.items()
        yield "jobs", self._rows("jobs").join(on_hosts["grants"].lazy(), ATTEMPT, "semi").collect()
        parts = set(on_hosts["wiring"]["part"])
        yield "parts", self._rows("parts").filter(pl.col("part").is_in(parts)).collect()
        equipment = {self._short(part.partition("/")[0]) for part in parts} | hosts
        for table in TELEMETRY:
            column = "host" if "host" in SCHEMAS[table] else _POLLED_BY.get(table, "node")
            rows = self._on(self._rows(table), column, equipment)
            if column == "host":  # A detector or a sensor may belong to a rack, not to a node.
                rows = pl.concat(
                    [rows, self._on(self._rows(table).filter(pl.col("host").is_null()), "target", equipment)]
                )
            yield table, rows

    def _booked_nodes(self, job: str) -> list[str]:
        files = map(self._snapshot.scan, self._snapshot.files("ledger", self._since, self._until + 3600))
        found = (rows.filter(pl.col("job") == job).select("node").drop_nulls().unique().collect() for rows in files)
        return sorted({node for rows in found for node in rows["node"]})

    def _rows(self, table: str) -> pl.LazyFrame:
        files = map(self._snapshot.scan, self._snapshot.files(table, self._since, self._until))
        rows = pl.concat([pl.LazyFrame(schema=SCHEMAS[table]), *files], how="diagonal").select(*SCHEMAS[table])
        rows = rows.with_columns(pl.col(TIME).dt.epoch("s"))
        if table in TELEMETRY:
            return rows.filter(pl.col("time").is_between(self._since, self._until))
        return rows.filter(pl.col("start_time") <= self._until, pl.col("end_time").fill_null(FOREVER) >= self._since)

    def _on(self, rows: pl.LazyFrame, column: str, wanted: set[str]) -> pl.DataFrame:
        names = rows.select(column).drop_nulls().unique().collect()[column]
        return rows.filter(pl.col(column).is_in([name for name in names if self._short(name) in wanted])).collect()
