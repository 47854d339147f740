"""Which nodes report, and whether the results are current."""

import msgspec

from stallscope_collector import hostlist
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.refusals import RefusedNode
from stallscope_correlator.serving.web import queries
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.store import node_names, records

LONGEST_LAG_S = 60
EXPECTED_FOR_S = 7 * 86_400


class Coverage(msgspec.Struct):
    reporting_nodes: int
    silent_nodes: list[str]
    """These two are of GPU nodes."""
    other_hosts: int
    silent_other_hosts: list[str]
    """These two are of hosts without GPUs, such as one that polls PDUs."""
    refused_nodes: list[RefusedNode]
    newest_time: int | None
    analysed_time: int | None
    is_current: bool
    """Some agent reports, and analysis keeps up. Otherwise an empty list means nothing."""


def load(context: PageContext) -> Coverage:
    snapshot, now = context.snapshot, context.now
    latest, analysed = snapshot.manifest.latest, snapshot.manifest.analysed_until
    short = node_names.known(snapshot).short
    [found] = queries.run(context.views, "gpu_hosts", now=now)
    listed = {short(each.node) for each in records.active(snapshot, NodeState) if each.gpus != 0}
    with_gpus = listed | set(found["with_gpus"] or ())
    reported_lately = {short(node) for node, time in latest.items() if time >= now - EXPECTED_FOR_S}
    # One that is expected by `hosts` alone may have GPUs, until its agent shows otherwise.
    configured = set(map(short, hostlist.expand(context.settings.hosts)))
    with_gpus |= configured - reported_lately
    refused = records.active(snapshot, RefusedNode)
    reporting = {short(node) for node, time in latest.items() if time >= now - snapshot.manifest.silent_after_s}
    silent = (listed | configured | reported_lately) - set(found["departed"] or ()) - reporting
    return Coverage(
        reporting_nodes=len(reporting & with_gpus),
        silent_nodes=sorted(silent & with_gpus),
        other_hosts=len(reporting - with_gpus),
        silent_other_hosts=sorted(silent - with_gpus),
        refused_nodes=refused,
        newest_time=max(latest.values(), default=None),
        analysed_time=analysed,
        is_current=bool(reporting) and (analysed or 0) >= now - LONGEST_LAG_S - snapshot.manifest.scraping.lag_s,
    )
