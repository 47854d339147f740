"""Picks the pages that a first-time user should open: one example of each main feature."""

from collections.abc import Iterator
from typing import NamedTuple

from stallscope_correlator.app.demo import history
from stallscope_correlator.app.demo.cluster_file import DemoCluster
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot

UNDERUSED_SLOT, RL_SLOT, REPAIRED_KNOB = "tagger", "rl-policy", "heat_sink"


class Example(NamedTuple):
    title: str
    path: str


def examples(demo: DemoCluster, snapshot: Snapshot) -> Iterator[Example]:
    past = list(history.episodes(demo))
    yield Example("An underused job", f"/jobs/{running_job(snapshot, UNDERUSED_SLOT)}")

    # Only raw rows show its phases.
    [raw] = (each for each in past if RL_SLOT in each.scripted.analysed)
    span = f"since={demo.began + raw.start_s}&until={demo.began + raw.end_s}"
    yield Example("An RL job: no alert", f"/jobs/{running_job(snapshot, RL_SLOT)}?{span}")

    hangs = (each for each in records.active(snapshot, Incident, 0) if each.cause == "hang")
    yield from (Example("A stuck rank", f"/incidents/{each.id}") for each in hangs)

    [repaired] = (each.scripted for each in past if each.scripted.knob == REPAIRED_KNOB)
    yield Example("A repaired node", f"/nodes/{demo.script.cluster.names['node'][demo.faulty_node(repaired)]}")


def running_job(snapshot: Snapshot, name: str) -> str:
    return next(each.job for each in records.active(snapshot, Job, 0) if each.name == name and each.state == "running")
