"""Follows a node through a repair: taken out of service, returned, and proven under load."""

from collections.abc import Iterable

import msgspec

from stallscope_collector.clock import DAY
from stallscope_correlator.analysis.risks import cursor
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.store import node_names, state_files
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER

PROVEN_AFTER_MINUTES = 30
LOAD_AWAITED_S = DAY


class Outage(msgspec.Struct, frozen=True, kw_only=True):
    """A time in which a node was drained or down, as its scheduler said."""

    node: str
    state: str
    reason: str | None
    since: int
    returned_time: int | None
    """None while it is out of service."""
    relapse_time: int | None = None
    """When a fault was last seen on it, if that is after its return."""
    loaded_minutes: int = 0
    """Minutes since its return or relapse in which jobs worked on it, up to `PROVEN_AFTER_MINUTES`."""
    first_loaded_time: int | None = None
    last_loaded_time: int | None = None

    @property
    def is_proven(self) -> bool:
        return self.loaded_minutes >= PROVEN_AFTER_MINUTES


def outages(snapshot: Snapshot, nodes: Iterable[str], since: int) -> dict[str, list[Outage]]:
    """By short name: those that lasted beyond `since`, the latest first. Pass one to `followed_up` to fill it in."""
    hosts = sorted(set(map(node_names.known(snapshot).short, nodes)))
    found: dict[str, list[Outage]] = {host: [] for host in hosts}
    for row in SqlReader(__package__, snapshot, since).rows("outages", hosts=hosts, since=since) if hosts else ():
        found[row.pop("host")].append(Outage(**row))
    return found


def latest_during(found: Iterable[Outage], start: int, end: int | None) -> Outage | None:
    during = (each for each in found if each.since <= (end or FOREVER) and (each.returned_time or FOREVER) > start)
    return next(during, None)


def with_relapse(snapshot: Snapshot, outage: Outage) -> Outage:
    """A risk stays open for a while after a repair, so what counts is when its last bad reading was."""
    if not (returned := outage.returned_time):
        return outage
    short = node_names.known(snapshot).short
    host, saved = short(outage.node), state_files.read(snapshot.folder / cursor.NAME, cursor.RiskCursor, "ignoring it")
    risks = (each for each in (saved.episodes if saved else ()) if each.risk.severity == "critical")
    times = [each.last_bad for each in risks if each.risk.node and short(each.risk.node) == host]
    [stalled] = SqlReader(__package__, snapshot, returned).rows("last_stall_on_node", host=host)
    last = max([*times, stalled["time"] or 0])
    return msgspec.structs.replace(outage, relapse_time=last) if last > returned else outage


def followed_up(snapshot: Snapshot, outage: Outage) -> Outage:
    """With what has happened on the node since its return."""
    outage = with_relapse(snapshot, outage)
    if not (since := outage.relapse_time or outage.returned_time):
        return outage
    [loaded] = SqlReader(__package__, snapshot, since, since + LOAD_AWAITED_S).rows(
        "loaded_minutes", host=node_names.known(snapshot).short(outage.node), since=since, most=PROVEN_AFTER_MINUTES
    )
    return msgspec.structs.replace(outage, **loaded)
