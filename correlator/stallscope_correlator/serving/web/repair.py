"""Compares a part's measures during its last fault with those after its repair, beside its peers."""

from collections.abc import Sequence
from statistics import median

import msgspec

from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.incidents.node_status import Outage
from stallscope_correlator.incidents.symptom import LOCAL_KINDS
from stallscope_correlator.serving.web import layers
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.layers import DeviceRange, Plot, PlottedCulprit

COMPARED_S = 1800
SOURCES_BY_CAUSE = {
    "network": ("gpu", "rdma_port", "tcp"),
    "storage": ("gpu", "mount"),
    "thermal": ("gpu", "cooling"),
    "power": ("gpu", "circuit"),
}
WORSE_WHEN_LOW = ("tensor_activity", "utilisation", "sm_clock", "gpu_power", "rdma_sent", "rdma_rate", "coolant_flow")


class BeforeAndAfter(msgspec.Struct):
    """Each is a median over time: of the part's worst device, or of its middle peer. None had no reading."""

    name: str
    title: str
    unit: str
    before: float | None
    after: float | None
    peers: float | None
    """After the repair."""


class Repair(msgspec.Struct):
    incident: str
    before: tuple[int, int]
    after: tuple[int, int]
    measures: list[BeforeAndAfter]
    was_out_of_service: bool


def load(
    context: PageContext, part: PlottedCulprit, incidents: Sequence[Incident], outage: Outage | None
) -> Repair | None:
    """`incidents` are the part's, the latest first. None until it has been repaired and has had time to run."""
    own = (each for each in incidents if each.part and (each.part_kind in LOCAL_KINDS) == (part.kind in LOCAL_KINDS))
    if not (incident := next((each for each in own if each.phase not in ("merged", "withdrawn")), None)):
        return None
    start, end = incident.start_time or 0, incident.seen_time
    was_out = bool(outage and (outage.returned_time or context.now) > start)
    if outage and was_out:
        # An idle node proves nothing, so only the time under load counts.
        after, end = (
            (outage.first_loaded_time or 0, outage.last_loaded_time or 0),
            min(end, max(outage.since, start + 60)),
        )
    else:
        after = incident.end_time or 0, (incident.end_time or -COMPARED_S) + COMPARED_S
    if (after := (after[0], min(after[1], context.data_time)))[0] >= after[1]:
        return None
    before, sources = (
        (max(start, end - COMPARED_S), max(end, start + 1)),
        SOURCES_BY_CAUSE.get(incident.cause, ("gpu",)),
    )
    old, new = (
        {plot.name: plot for plot in layers.load(context.views, context.snapshot, [], part, [], span, sources).plots}
        for span in (before, after)
    )
    measures = [
        BeforeAndAfter(name, plot.title, plot.unit, _worst(old.get(name)), _worst(new.get(name)), _peers(new.get(name)))
        for name, plot in (old | new).items()
        if plot.culprit
    ]
    return Repair(incident.id, before, after, measures, was_out)


def _worst(plot: Plot | None) -> float | None:
    return _median(plot.culprit if plot else None, "low" if plot and plot.name in WORSE_WHEN_LOW else "high")


def _peers(plot: Plot | None) -> float | None:
    return _median(plot.peers if plot else None, "median")


def _median(devices: DeviceRange | None, series: str) -> float | None:
    values: list[float] = [value for value in getattr(devices, series, ()) if value is not None]
    return median(values) if values else None
