"""The page of a node or another part: its state, its incidents, its last repair, and its plots against its peers."""

import msgspec

from stallscope_collector.clock import DAY
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.refusals import RefusedNode
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.incidents import node_status, responses
from stallscope_correlator.incidents.node_status import Outage
from stallscope_correlator.incidents.symptom import LOCAL_KINDS
from stallscope_correlator.serving.web import incident_list, layers, queries, repair, search
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.incident_list import IncidentFilter, IncidentList
from stallscope_correlator.serving.web.layers import Layers, PlottedCulprit, StallSpan
from stallscope_correlator.serving.web.repair import Repair
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store import node_names, records

HISTORY_DAYS = 365
MOST_INCIDENTS = 10
PLOTTED_S = 300


class GpuSummary(msgspec.Struct):
    gpu: str
    model: str | None
    serial: str | None
    pci_address: str | None
    driver: str | None
    seen_time: int


class PartPage(msgspec.Struct, kw_only=True):
    kind: str
    name: str
    simulated: bool = False
    nodes: list[str]
    """Its own node, or those that it serves."""
    risks: list[Risk]
    incidents: IncidentList
    silence: Silence | None
    layers: Layers
    repair: Repair | None = None
    # The rest are of the node, for a node, a GPU or a port.
    state: NodeState | None = None
    last_seen_time: int | None = None
    refusal: str | None = None
    outage: Outage | None = None
    gpus: list[GpuSummary] = []
    depends_on: list[tuple[str, str]] = []


def load(context: PageContext, kind: str, typed: str, span: TimeSpan) -> PartPage | None:
    if not (found := [each for each in search.parts(context, typed) if each.is_exact and each.kind == kind]):
        return None
    name, snapshot, end = found[0].name, context.snapshot, context.data_time
    about = IncidentFilter(days=HISTORY_DAYS, limit=MOST_INCIDENTS, sort="start")
    incidents = incident_list.load(
        context, msgspec.structs.replace(about, **{"node" if kind == "node" else "part": name})
    )
    rows = queries.run(context.views, "part_nodes", kind=kind, name=name, newest=snapshot.manifest.newest)
    short = node_names.known(snapshot).short
    nodes = [row["node"] for row in rows] or [short(node) for each in incidents.incidents[:1] for node in each.nodes]
    culprit = PlottedCulprit(kind, name, nodes)
    shades = [
        StallSpan(each.cause, each.start_time or 0, each.seen_time) for each in incidents.incidents if each.end_time
    ]
    risks = records.active(snapshot, Risk)
    page = PartPage(
        kind=kind,
        name=name,
        simulated=context.is_simulated,
        nodes=nodes,
        risks=[each for each in risks if each.part == name or (kind == "node" and short(each.node or "") == name)],
        incidents=incidents,
        silence=responses.silence_of(snapshot, context.now, kind, name),
        layers=layers.load(context.views, snapshot, [], culprit, shades, span.or_else(end - PLOTTED_S, end)),
    )
    if kind in LOCAL_KINDS and nodes:
        _add_node(context, page, nodes[0])
    page.repair = repair.load(context, culprit, incidents.incidents, page.outage)
    return page


def _add_node(context: PageContext, page: PartPage, host: str) -> None:
    snapshot = context.snapshot
    short = node_names.known(snapshot).short
    page.state = next((each for each in records.active(snapshot, NodeState) if short(each.node) == host), None)
    page.last_seen_time = max(
        (time for node, time in snapshot.manifest.latest.items() if short(node) == host), default=None
    )
    page.refusal = next(
        (each.reason for each in records.active(snapshot, RefusedNode) if short(each.node) == host), None
    )
    if outages := node_status.outages(snapshot, [host], context.data_time - HISTORY_DAYS * DAY)[host]:
        page.outage = node_status.followed_up(snapshot, outages[0])
    if page.kind != "port":
        rows = queries.run(context.views, "node_gpus", node=host, gpu=page.name if page.kind == "gpu" else None)
        page.gpus = msgspec.convert(rows, list[GpuSummary])
    page.depends_on = [(row["kind"], row["part"]) for row in queries.run(context.views, "node_wiring", node=host)]
