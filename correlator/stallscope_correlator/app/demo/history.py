"""Writes the demo's past: raw rows around a few faults for the real analysis, and roll-ups between them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import msgspec
import polars as pl

from stallscope_collector.clock import MINUTE
from stallscope_correlator import incidents
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.analysis.driver.live import FINAL_AFTER_S
from stallscope_correlator.app.demo.cluster_file import PAST_S, DemoCluster, ScriptedFault
from stallscope_correlator.app.demo.healthy_hours import HealthyHours
from stallscope_correlator.app.demo.records import by_kind, scheduler_records
from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.simulation.output import store_frames
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.records import topology
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.simulation.sensors.row_builder import Frames
from stallscope_correlator.store import records
from stallscope_correlator.store.manifest import VERSION, Manifest
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.writer import Change, Store

BEFORE_S, AFTER_S = 40, 140
"""Raw rows reach so far around a fault: to learn what is normal, and to see the recovery."""
WARM_UP_S = 20


@dataclass(frozen=True)
class PastFault:
    scripted: ScriptedFault
    start_s: int
    end_s: int
    """Of its raw rows, in whole minutes."""
    nodes: list[str]


def write_past(store: Store, demo: DemoCluster, settings: CorrelatorSettings) -> None:
    past, until = sorted(episodes(demo), key=lambda each: each.start_s), demo.began + PAST_S
    for each in past:
        demo.kill_job(each.scripted, each.start_s + BEFORE_S)
    with store.change() as change:
        for kind, rows in by_kind(chain(topology(demo.plan()), scheduler_records(demo, PAST_S))).items():
            records.put(change, kind, rows)
    # The healthy hours are written meanwhile and published afterwards, because a first analysis replaces every result.
    healthy = Change(store.folder, Manifest(VERSION))
    with ThreadPoolExecutor(1, "healthy") as beside:
        written = beside.submit(lambda: HealthyHours(demo, _analysed(demo, past)).write(healthy))
        with store.change() as change:
            for each in past:
                store_frames(change, [_raw_rows(demo, each)])
        analyse_all(store, settings.startup_grace_s, until + FINAL_AFTER_S)  # So that no result is provisional.
        written.result()
    with store.change() as change:
        change.manifest.files += healthy.manifest.files
    risks.update(store, until)
    incidents.update(store, until, settings.alerts)
    catch_up(store, settings.startup_grace_s)
    _mark_as_retained(store, until)


def episodes(demo: DemoCluster) -> Iterator[PastFault]:
    cluster = demo.script.cluster
    for scripted in demo.script.faults:
        if scripted.hours_ago is not None:
            start_s = PAST_S - round(scripted.hours_ago * 60) * MINUTE
            minutes = -(-(BEFORE_S + scripted.duration_s + AFTER_S) // MINUTE)
            nodes = {node for name in scripted.analysed for node in demo.schedule.slots[demo.slot(name)].nodes}
            names = [cluster.management_host, *(cluster.names["node"][node] for node in sorted(nodes))]
            yield PastFault(scripted, start_s, start_s + minutes * MINUTE, names)


def _analysed(demo: DemoCluster, past: list[PastFault]) -> pl.DataFrame:
    return pl.DataFrame(
        {"time": demo.began + second, "node": node}
        for each in past
        for second in range(each.start_s, each.end_s, MINUTE)
        for node in each.nodes
    )


def _raw_rows(demo: DemoCluster, episode: PastFault) -> Frames:
    plan = demo.plan(demo.fault(episode.scripted, episode.start_s + BEFORE_S))
    engine, sensors = Engine(plan), Sensors(plan)
    engine.second = episode.start_s - WARM_UP_S
    sensors.read(engine.advance(WARM_UP_S))
    frames = sensors.read(engine.advance(episode.end_s - episode.start_s))
    analysed = {table: rows.filter(pl.col("node").is_in(episode.nodes)) for table, rows in frames.items()}
    return {table: rows for table, rows in analysed.items() if len(rows)}


def _mark_as_retained(store: Store, until: int) -> None:
    """Queries then read the past from its minutes, and nothing analyses it again."""
    with store.change() as change:
        manifest, raw = change.manifest, {*SUMMARISED, "timeline"}
        manifest.raw_from = manifest.analysed_until = until
        manifest.files = [
            msgspec.structs.replace(file, stage="kept") if file.table in raw else file for file in manifest.files
        ]
