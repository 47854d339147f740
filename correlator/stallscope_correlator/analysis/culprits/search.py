"""Searches for the culprits of the stalls in one block. Jobs that stall together share the work."""

from functools import cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stallscope_correlator.analysis.allocation.job_names import job_id
from stallscope_correlator.analysis.allocation.members import JobMembers
from stallscope_correlator.analysis.causes.rule import FABRIC, Rule, Search
from stallscope_correlator.analysis.culprits import endpoints, ranks
from stallscope_correlator.analysis.culprits.aggressor import aggressors
from stallscope_correlator.analysis.culprits.blame import OWN_KINDS, Blame, title
from stallscope_correlator.analysis.culprits.details import MOUNTS_LISTED_S, Details
from stallscope_correlator.analysis.culprits.devices import EARLIER_S, WINDOW_S, Devices, Part
from stallscope_correlator.analysis.culprits.method_cache import cached
from stallscope_correlator.analysis.culprits.own_reports import OwnReports
from stallscope_correlator.analysis.culprits.rank_reports import LONGEST_APART_S, RankReports
from stallscope_correlator.analysis.culprits.shared_part import Anomaly
from stallscope_correlator.analysis.signals.arrays import Floats
from stallscope_correlator.analysis.signals.catalogue import GROUP_OF, INDEX
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.jobs import JobSignals
from stallscope_correlator.analysis.signals.readings import Readings

NODE_VOTES, SHARED_VOTES, REPORTED_VOTES = 1.5, 2, 4
"""A device by itself has 1. A part that reports its own fault outweighs two searches that did not know of it."""
NOTHING = Blame(votes=0)


class CulpritSearch:
    def __init__(self, fleet: Readings, members: JobMembers, signals: JobSignals, end: int) -> None:
        self._fleet, self._members, self._signals, self._end = fleet, members, signals, end
        self._block = (end - members.seconds.start) // BLOCK_S - 1
        self._devices = cache(lambda search: Devices(fleet, search, end))
        devices = self._devices
        self._before = cache(lambda search, began: devices(search).values_before(began))
        self._reports = OwnReports(fleet.snapshot, end)
        self._details = Details(fleet.snapshot, end)
        self._blame = cached(self._blame_among)
        self._aggressors = cached(self._aggressors_under)

    def find(self, job: int, rule: Rule, search: Search | None, normal: Floats | None, began: int) -> Blame:
        """`normal` is the job's, or None for waiting that it has always had."""
        blame = NOTHING
        while search and not blame.name:
            if search.signal in GROUP_OF:
                blame = self._by_signal(job, search, normal, began)
            else:
                blame = self._within_job(job, search.signal)
            search = search.otherwise
        if rule.cause in ranks.CAUSES and self.has_rank_reports(job, LONGEST_APART_S):
            reports = RankReports(self._fleet.snapshot, self._workloads(job), began, self._end)
            blame = ranks.with_ranks(blame, rule, reports, self._details.gpu_name)
        return self._details.added_to(blame, rule)

    def has_rank_reports(self, job: int, within_s: int = WINDOW_S) -> bool:
        return any(self._values(job, table, "node", within_s) for table in ranks.TABLES)

    def unmeasured_mounts(self, job: int) -> list[str]:
        return sorted(self._values(job, "unmeasured_mount", "file_system", MOUNTS_LISTED_S))

    def _values(self, job: int, table: str, column: str, within_s: int) -> set[str]:
        found = self._details.by_workload(table, column, within_s)
        return {each for own in self._workloads(job).iter_rows() for each in found.get(own, ())} if found else set()

    def _workloads(self, job: int) -> pl.DataFrame:
        workloads = self._members.workloads
        is_own = (workloads.by_job.group_of_row == job) & workloads.mask[:, self._block]
        return workloads.rows[np.flatnonzero(is_own), ["node", "workload"]]

    def _within_job(self, job: int, signal: str) -> Blame:
        gpus = self._members.gpus
        if signal == "gpus_in_use":
            row = self._members.vacated_gpu(job, self._end)
        else:
            row = int(self._signals.standouts["gpu_lag" if signal == "numa_split" else signal][job, self._block])
        if row is None:
            return NOTHING
        node = (self._members.nodes if signal.startswith("node") else gpus).rows["node"][row]
        if signal.startswith(("node", "numa")):
            return Blame("node", node, [node], node, stands_out=True)
        gpu = gpus.rows["gpu"][row]
        return Blame("gpu", gpu, [node], self._details.gpu_name(gpu, node), stands_out=True)

    def _by_signal(self, job: int, search: Search, normal: Floats | None, began: int) -> Blame:
        devices = self._devices(search)
        own = self._signals.devices_of(job, devices.group, self._block)
        rows = devices.rows_of(own)
        usual = np.nan if normal is None else float(search.scale(normal[INDEX[search.signal]]))
        if not usual >= 0:
            usual = float(np.fmin.reduce(devices.values, initial=np.inf)) if search.scale is np.reciprocal else 0
        # Rounded, so that jobs on the same devices mostly ask the same.
        blame = self._blame(
            search,
            rows,
            usual if search.scale is np.reciprocal else float(f"{usual:.0e}"),
            int(self._signals.blocks.nodes[job, self._block]),
            began // EARLIER_S[-1] * EARLIER_S[-1] if search.has_own_level and usual > 0 else None,
        )
        if not (blame.kind and blame.part) or blame.kind in OWN_KINDS:
            return blame
        part = Part("leaf", blame.part.rpartition("/")[0]) if blame.kind == "uplink" else Part(blame.kind, blame.part)
        for other, share in self._aggressors(search, part, began // BLOCK_S * BLOCK_S):
            if other != self._members.jobs[job]:
                evidence = [*blame.evidence, f"job {job_id(other)} has taken {share:.0%} of its traffic"]
                return msgspec.structs.replace(blame, aggressor=job_id(other), evidence=evidence)
        return blame

    def _aggressors_under(self, search: Search, part: Part, began: int) -> list[tuple[str, float]]:
        devices = self._devices(search)
        keys = devices.rows["key"].to_numpy()[devices.under(part)]
        return aggressors(self._fleet, devices.group, keys, began, self._end)

    def _blame_among(
        self, search: Search, own_rows: tuple[int, ...], usual: float, job_nodes: int, began: int | None
    ) -> Blame:
        devices = self._devices(search)
        anomaly = Anomaly(devices, list(own_rows), usual, None if began is None else self._before(search, began))
        if not anomaly.own and search.scale is np.positive:  # The trouble was there when the job's normal was taken.
            anomaly = Anomaly(devices, list(own_rows), 0)
        if not anomaly.own or (search.is_own_work and job_nodes == 1):
            return NOTHING
        if devices.group.table == "job_endpoint":
            return endpoints.blame(anomaly, SHARED_VOTES)
        return self._locate(search, anomaly, own_rows, job_nodes)

    def _locate(self, search: Search, anomaly: Anomaly, own_rows: tuple[int, ...], job_nodes: int) -> Blame:
        devices = anomaly.devices
        nodes = sorted({devices.nodes[row] for row in anomaly.own})
        found = Blame(nodes=nodes, name=self._name(devices, anomaly.own[0]), stands_out=_stands_out(anomaly, own_rows))

        def naming(part: Part, votes: float, **more: Any) -> Blame:
            return msgspec.structs.replace(found, kind=part.kind, part=part.name, votes=votes, **more)

        for part, story in self._reports.alarms(search.shared).items():
            # A feed supplies whole nodes.
            if anomaly.lies_under(part) and not (part.kind == "feed" and _spares_its_node(anomaly)):
                return naming(part, REPORTED_VOTES, origin=story, stands_out=True)
        shared = anomaly.shared_part()
        if search.shared == FABRIC and (above := self._above_the_leaves(anomaly, shared)):
            return naming(above[0], REPORTED_VOTES, origin=above[1], stands_out=True)
        if (not shared or shared.kind == "node") and _spares_neighbours(anomaly):
            return msgspec.structs.replace(found, stands_out=False)
        if shared and shared.kind in OWN_KINDS:
            return naming(
                shared,
                NODE_VOTES if shared.kind == "node" else 1,
                nodes=[devices.nodes[np.flatnonzero(devices.under(shared))[0]]],
            )
        if shared:
            return naming(shared, SHARED_VOTES, evidence=[_extent(anomaly, shared)])
        # One bad link shows at both ends.
        if len(anomaly.own) <= 2 and (len(nodes) < job_nodes or job_nodes == 1):
            return naming(devices.own_parts[anomaly.own[0]], 1, nodes=[devices.nodes[anomaly.own[0]]])
        # What most of a job's hosts have is the job's own doing.
        is_its_own = devices.group.owner == "workload" and len(nodes) > job_nodes / 2
        return msgspec.structs.replace(found, nodes=[] if is_its_own else nodes, stands_out=False)

    def _above_the_leaves(self, anomaly: Anomaly, shared: Part | None) -> tuple[Part, str] | None:
        """Nodes cannot tell which way their traffic leaves a leaf. The switches can."""
        bad = self._reports.bad_uplinks
        for spine in sorted({uplink.spine for uplink in bad if uplink.spine}):
            leaves = [Part("leaf", uplink.leaf) for uplink in bad if uplink.spine == spine]
            if len(leaves) > 1 and anomaly.lies_under(*leaves):
                return Part("spine", spine), f"it is above the one bad uplink of each of {len(leaves)} leaves"
        for uplink in bad if not shared or shared.kind in ("port", "node", "leaf") else ():
            if anomaly.lies_under(Part("leaf", uplink.leaf)):
                return Part("uplink", uplink.name), uplink.story
        return None

    def _name(self, devices: Devices, row: int) -> str:
        labels = devices.rows.row(row, named=True)
        if devices.group.owner == "gpu":
            return self._details.gpu_name(labels["gpu"], labels["node"])
        return str(labels.get("file_system") or labels["node"])


def _stands_out(anomaly: Anomaly, own_rows: tuple[int, ...]) -> bool:
    """Whether the affected devices are worse than those that they can be compared with."""
    devices = anomaly.devices
    is_healthy = devices.is_in_use & ~anomaly.is_affected
    if devices.group.owner == "gpu":
        # A GPU is worse than its rating, unless a whole fleet has the same setting.
        return bool(is_healthy.any()) or len(devices.on_node) == 1
    # Other jobs' tasks wait for reasons of their own.
    return bool(is_healthy[list(own_rows)].any() if devices.group.owner == "workload" else is_healthy.any())


def _spares_neighbours(anomaly: Anomaly) -> bool:
    """Another job sends from the same node without delay or loss, so the bad link is further on."""
    return anomaly.devices.group.table == "job_tcp" and _spares_its_node(anomaly)


def _spares_its_node(anomaly: Anomaly) -> bool:
    """The node of the worst device has a healthy one too."""
    devices = anomaly.devices
    return bool((devices.is_in_use & ~anomaly.is_affected)[devices.on_node[devices.nodes[anomaly.own[0]]]].any())


def _extent(anomaly: Anomaly, part: Part) -> str:
    inside, in_use = anomaly.devices.under(part), anomaly.devices.is_in_use
    counts = [
        f"{np.count_nonzero(anomaly.is_affected & each)} of {np.count_nonzero(in_use & each)}"
        for each in (inside, ~inside)
    ]
    others = f", and on {counts[1]} others" if (in_use & ~inside).any() else ""
    return f"the trouble shows on {counts[0]} busy devices of {title(*part)}{others}"
