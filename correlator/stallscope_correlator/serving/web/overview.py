"""Whether anything is wrong now, and whether that can be known."""

import msgspec

from stallscope_collector import hostlist
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.serving.web import queries
from stallscope_correlator.store import node_names, records
from stallscope_correlator.store.database import Connection, Snapshot

REPORTING_WITHIN_S = 30
LONGEST_LAG_S = 60
LOSING_WITHIN_S = 600
RECENT_S = 7 * 86_400
MOST_LISTED = 50


class Coverage(msgspec.Struct):
    reporting_nodes: int
    silent_nodes: list[str]
    newest_time: int | None
    analysed_time: int | None
    is_current: bool
    """Some agent reports, and analysis keeps up. Otherwise an empty list means nothing."""


class LosingJob(msgspec.Struct):
    cluster: str | None
    job: str
    attempt: int | None
    shown_as: str | None
    name: str | None
    owner: str | None
    gpus: float | None
    cause: str
    summary: str
    lost_fraction: float
    start_time: int
    seen_time: int
    is_stalled: bool


class Overview(msgspec.Struct):
    time: int
    sight: Coverage
    open: list[Incident]
    recent: list[Incident]
    losing_jobs: list[LosingJob]
    left_out: dict[str, int]
    """How many more each list would have."""


def load(views: Connection, snapshot: Snapshot, hosts: str, now: int) -> Overview:
    """`hosts` is the host list of the nodes that are expected even if no scheduler names them."""
    incidents = records.lasting(snapshot, Incident, now - RECENT_S)
    still_open = sorted((each for each in incidents if not each.end_time), key=lambda each: (-each.gpus, each.id))
    ended = (each for each in incidents if each.end_time and each.phase != "merged")
    recent = sorted(ended, key=lambda each: (each.end_time, each.id), reverse=True)
    rows = queries.rows(
        views, queries.text("losing"), since=now - LOSING_WITHIN_S, fresh_from=now - LONGEST_LAG_S, most=MOST_LISTED
    )
    counts = {"open": len(still_open), "recent": len(recent), "losing_jobs": rows[0]["in_all"] if rows else 0}
    return Overview(
        time=now,
        sight=_sight(views, snapshot, hosts, now),
        open=still_open[:MOST_LISTED],
        recent=recent[:MOST_LISTED],
        losing_jobs=msgspec.convert(rows, list[LosingJob]),
        left_out={name: max(0, count - MOST_LISTED) for name, count in counts.items()},
    )


def _sight(views: Connection, snapshot: Snapshot, hosts: str, now: int) -> Coverage:
    latest, analysed = snapshot.manifest.latest, snapshot.manifest.analysed_until
    listed = (each.node for each in records.lasting(snapshot, NodeState) if each.gpus != 0)
    heard_lately = (node for node, time in latest.items() if time >= now - RECENT_S)
    short_name = node_names.known(snapshot).short
    expected = set(map(short_name, (*listed, *hostlist.expand(hosts), *heard_lately)))
    expected -= {row["host"] for row in queries.rows(views, "FROM _departed(to_timestamp($now))", now=now)}
    reporting = {short_name(node) for node, time in latest.items() if time >= now - REPORTING_WITHIN_S}
    is_current = bool(reporting) and (analysed or 0) >= now - LONGEST_LAG_S
    return Coverage(
        len(reporting), sorted(expected - reporting), max(latest.values(), default=None), analysed, is_current
    )
