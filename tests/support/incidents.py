"""Scripted stalls, risks and records, and the incidents that a correlator makes of them."""

import msgspec
import polars as pl

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.records.incidents import Incident, Notification
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.incidents.step import step
from stallscope_correlator.incidents.suppression import Suppressions
from stallscope_correlator.incidents.symptom import Recovery, Symptom
from stallscope_correlator.incidents.tracked_incident import Observation
from stallscope_correlator.store import records

T = 1_790_000_000
"""Scripts count from here."""


def stall(job, cause, start, end, part=None, nodes=(), above=(), recovers=True, **more):
    """Parts are written `KIND NAME`."""
    given = {"gpus": 8, "loss": 0.8, "confidence": 0.9, "user": f"u{job}"} | more
    return Symptom(
        **{"lost_gpu_s": given["gpus"] * given["loss"] * (end - start)} | given,
        source="stall",
        subject=str(job),
        cause=cause,
        start=T + start,
        end=T + end,
        known_from=T + start + (4 if cause in ("storage", "network", "thermal", "power", "hardware") else 20),
        ongoing=False,
        recovery=Recovery(T + end + 120, "recovered") if recovers else None,
        part=part and Part(*part.split()),
        nodes=tuple(nodes),
        above=tuple(Part(*each.split()) for each in above),
    )


def risk(kind, cause, owner, start, end, part, nodes=(), above=(), critical=True):
    like = stall(f"{kind}/{part}", cause, start, end, part, nodes, above, gpus=0, lost_gpu_s=0, confidence=None)
    changes = {"known_from": T + start, "recovery": Recovery(T + end, "recovered"), "user": None}
    return msgspec.structs.replace(like, source="risk", risk=kind, owner=owner, critical=critical, **changes)


def silence(node, start, end, above=()):
    like = stall(node, "unmeasured", start, end, f"node {node}", [node], above, lost_gpu_s=0, confidence=None)
    return msgspec.structs.replace(like, source="silence", known_from=T + start + 90, user=None)


class Script:
    """Takes the pure step every five seconds."""

    def __init__(self, suppressions=(), **settings):
        self.now = 0
        self.tracked = []
        self.sent = []
        self.incidents = {}
        self._settings = AlertSettings(**settings)
        self._suppressions = Suppressions(suppressions)

    def run(self, symptoms, until=1000):
        while self.now < until:
            self.now += 5
            now = T + self.now
            seen = [each.as_of(now) for each in symptoms if each.known_from <= now and each.end >= now - 600]
            self.tracked, sent = step(
                self.tracked, Observation(now - 600, seen, {}, self._suppressions), self._settings, now
            )
            self.incidents |= {tracked.incident.id: tracked.incident for tracked in self.tracked}
            self.sent += sent
        return self

    @property
    def told(self):
        return [(each.start_time - T, each.status, each.severity, each.owner) for each in self.sent]

    @property
    def only(self):
        [incident] = self.incidents.values()
        return incident


class Site:
    """A store with scripted results, and the part of a running correlator that follows them."""

    def __init__(self, store, **settings):
        self.store = store
        self.settings = AlertSettings(**settings)
        self.restart(0)

    def restart(self, now):
        self.tracker = IncidentTracker(self.store.snapshot(), self.settings, T + now)

    def put(self, *given):
        with self.store.change() as change:
            for kind in dict.fromkeys(map(type, given)):
                records.put(change, kind, [each for each in given if type(each) is kind])

    def append(self, table, rows):
        with self.store.change() as change:
            change.append(table, pl.DataFrame(rows))

    def stalled(self, start, end, ongoing=True, job="7", node="n1", beside=False, **more):
        """Replaces all stalls, as analysis does, unless it is `beside` them."""
        key = {"job": job, "cluster": more.pop("cluster", "c"), "attempt": more.pop("attempt", T), "settled": T + end}
        row = {
            "cause": "storage",
            "start_time": T + start,
            "end_time": T + end,
            "detected_time": T + start + 4,
            "ongoing": ongoing,
            "lost_fraction": 0.9,
            "lost_gpu_seconds": 7.2 * (end - start),
            "gpus": 8,
            "confidence": 0.9,
            "summary": "waiting for storage",
            "culprits": [node],
            "part_kind": "mount",
            "part": "nfs:/data",
            "evidence": ["latency of /data: 900 ms (normal 2 ms)"],
            "not_measured": ["rdma", "tcp"],
        }
        with self.store.change() as change:
            change.manifest.files = [file for file in change.manifest.files if beside or file.table != "stalls"]
        self.append("stalls", [key | row | more])
        self.append("ledger", [key | {"time": T + end, "node": node, "state": "storage", "gpu_ms": 1}])

    def worked(self, second, state="working", job="7", cluster="c", attempt=T):
        key = {"job": job, "cluster": cluster, "attempt": attempt, "settled": T + second}
        self.append("timeline", [key | {"time": T + second, "state": state}])

    def step(self, now, heard=("n1",)):
        with self.store.change() as change:
            change.manifest.latest |= dict.fromkeys(heard, T + now)
            self.tracker.advance(change, T + now)
        return [(each.status, each.cause) for each in self.tracker.published()]

    @property
    def incidents(self):
        return sorted(records.active(self.store.snapshot(), Incident, 0), key=lambda each: each.detected_time)

    @property
    def notifications(self):
        return sorted(records.active(self.store.snapshot(), Notification, 0), key=lambda each: each.start_time)
