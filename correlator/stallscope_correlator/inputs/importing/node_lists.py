"""Reads a list of nodes and their GPUs, which gives the installed capacity while the imported jobs ran."""

from collections.abc import Callable, Iterator

import polars as pl
from msgspec.structs import replace

from stallscope_correlator.common.parsing import hosts, shown
from stallscope_correlator.common.parsing.numbers import blank
from stallscope_correlator.common.parsing.table import Sheet, SheetRow
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.inputs.importing import Problem
from stallscope_correlator.inputs.importing.job_rows import gpu_count
from stallscope_correlator.inputs.schedulers.slurm import gres
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER

_OF_JOBS = {"job", "submit", "start", "end", "duration", "tres", "owner"}


def is_node_list(sheet: Sheet) -> bool:
    roles = sheet.columns.keys()
    of_jobs = _OF_JOBS - {"owner"} if "gres" in roles else _OF_JOBS  # sinfo names who drained a node.
    return "nodes" in roles and bool({"gpus", "gpus_per_node", "gres"} & roles) and not of_jobs & roles


def read(sheet: Sheet, chosen: str | None, usual: str, refuse: Callable[[Problem], None]) -> list[NodeState]:
    """`chosen` overrules the list's own clusters, and `usual` is for nodes without one."""
    nodes: dict[tuple[str, str], NodeState] = {}
    for row in sheet.rows():
        try:
            for node in _nodes(sheet, row):
                cluster = chosen or node.cluster or usual
                # sinfo has a row for each partition of a node.
                partitions = {*(node.partitions or ()), *(nodes.get((cluster, node.node), node).partitions or ())}
                nodes[cluster, node.node] = replace(node, cluster=cluster, partitions=sorted(partitions) or None)
        except ValueError as error:
            refuse(Problem(row.line, str(error)))
    return list(nodes.values())


def dated(snapshot: Snapshot, nodes: list[NodeState], followed: set[str], now: int) -> Iterator[NodeState]:
    """Each node for as long as its cluster's jobs reach, except for times that a scheduler or another list covers."""
    spans = _job_spans(snapshot)
    states: dict[tuple[str, str], list[NodeState]] = {}
    for state in records.active(snapshot, NodeState, after=-1):
        states.setdefault((state.cluster, state.node), []).append(state)
    for node in nodes:
        known = states.get((node.cluster, node.node), [])
        first, last = spans.get(node.cluster, (now, None))
        if not known:
            yield replace(node, start_time=first, end_time=last)
            continue
        if len(known) == 1 and node.cluster not in followed:
            yield replace(node, start_time=known[0].start_time, end_time=known[0].end_time)
        begins, ends = min(each.start_time or 0 for each in known), max(each.end_time or FOREVER for each in known)
        if last is not None and first < begins:
            yield replace(node, start_time=first, end_time=min(begins, last))
        if last is not None and ends < last and node.cluster not in followed:
            yield replace(node, start_time=ends, end_time=last)


def _nodes(sheet: Sheet, row: SheetRow) -> Iterator[NodeState]:
    if row.fault:
        raise ValueError(row.fault)
    cells = {role: cell for role, place in sheet.columns.items() if not blank(cell := row.cells[place])}
    if row.is_total():
        return
    if "nodes" not in cells or (cells["nodes"].isdecimal() and len(cells["nodes"]) < 5):
        raise ValueError("it names no node")
    gpus, model = _installed(sheet, cells)
    for name in hosts.checked(cells["nodes"]):
        yield NodeState(
            cluster=cells.get("cluster", ""),
            node=name,
            state="available",
            gpus=gpus,
            gpu_model=cells.get("gpu_model", model),
            partitions=cells["partition"].replace("*", "").split(",") if "partition" in cells else None,
        )


def _installed(sheet: Sheet, cells: dict[str, str]) -> tuple[float, str | None]:
    if {"gpus", "gpus_per_node"} & sheet.columns.keys():
        if not (count := cells.get("gpus_per_node") or cells.get("gpus")):
            raise ValueError("it has no GPU count: write 0 for a node without GPUs")
        return gpu_count(count, sheet.separator)
    listed = gres.from_gres(cell := cells.get("gres", ""))
    if "gpu" in cell.lower() and not listed:
        raise ValueError(f"cannot count the GPUs in {shown(cell)}")
    return gres.cards(listed), gres.model(listed)


def _job_spans(snapshot: Snapshot) -> dict[str, tuple[int, int | None]]:
    last = pl.max_horizontal("attempt", "end_time", "seen_time").max().alias("last")
    spans = records.scan(snapshot, Job).group_by("cluster").agg(pl.col("attempt").min(), last).collect()
    return {cluster: (first, max(last, first + 1)) for cluster, first, last in spans.iter_rows()}
