"""The past day: raw rows around a few faults, which the real analysis reads, and calm minutes between them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import msgspec
import polars as pl

from stallscope_collector.clock import DAY, HOUR, MINUTE
from stallscope_correlator import incidents
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.app.demo.cluster_file import DemoCluster, ScriptedFault
from stallscope_correlator.app.demo.healthy_hours import HealthyHours
from stallscope_correlator.app.demo.records import by_kind, known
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
DRAINED_S = 3 * HOUR


@dataclass(frozen=True)
class PastFault:
    mishap: ScriptedFault
    start_s: int
    end_s: int
    """Of its raw rows, in whole minutes."""
    nodes: list[str]


def write_day(store: Store, world: DemoCluster, settings: CorrelatorSettings) -> None:
    past, until = sorted(episodes(world), key=lambda each: each.start_s), world.began + DAY
    for each in past:
        world.strike(each.mishap, each.start_s + BEFORE_S, DRAINED_S)
    with store.change() as change:
        for kind, rows in by_kind(chain(topology(world.plan()), known(world, DAY))).items():
            records.put(change, kind, rows)
    # The calm hours are written meanwhile and published afterwards, because a first analysis replaces every result.
    calm = Change(store.folder, Manifest(VERSION))
    with ThreadPoolExecutor(1, "calm") as beside:
        written = beside.submit(lambda: HealthyHours(world, _watched(world, past)).write(calm))
        with store.change() as change:
            for each in past:
                store_frames(change, [_raw_rows(world, each)])
        analyse_all(store, settings.startup_grace_s, until)
        risks.update(store, until)
        incidents.update(store, until, settings.alerts)
        written.result()
    with store.change() as change:
        change.manifest.files += calm.manifest.files
    catch_up(store, settings.startup_grace_s)
    _as_after_retention(store, until)


def episodes(world: DemoCluster) -> Iterator[PastFault]:
    cluster = world.script.cluster
    for mishap in world.script.mishaps:
        if mishap.hours_ago is not None:
            start_s = DAY - round(mishap.hours_ago * 60) * MINUTE
            minutes = -(-(BEFORE_S + mishap.duration_s + AFTER_S) // MINUTE)
            nodes = {node for name in mishap.watched for node in world.schedule.slots[world.slot(name)].nodes}
            names = [cluster.management_host, *(cluster.names["node"][node] for node in sorted(nodes))]
            yield PastFault(mishap, start_s, start_s + minutes * MINUTE, names)


def _watched(world: DemoCluster, past: list[PastFault]) -> pl.DataFrame:
    return pl.DataFrame(
        {"time": world.began + second, "node": node}
        for each in past
        for second in range(each.start_s, each.end_s, MINUTE)
        for node in each.nodes
    )


def _raw_rows(world: DemoCluster, episode: PastFault) -> Frames:
    plan = world.plan(world.fault(episode.mishap, episode.start_s + BEFORE_S))
    engine, sensors = Engine(plan), Sensors(plan)
    engine.second = episode.start_s - WARM_UP_S
    sensors.read(engine.advance(WARM_UP_S))
    frames = sensors.read(engine.advance(episode.end_s - episode.start_s))
    watched = {table: rows.filter(pl.col("node").is_in(episode.nodes)) for table, rows in frames.items()}
    return {table: rows for table, rows in watched.items() if len(rows)}


def _as_after_retention(store: Store, until: int) -> None:
    """Queries then read the day from its minutes, and nothing analyses it again."""
    with store.change() as change:
        manifest, raw = change.manifest, {*SUMMARISED, "timeline"}
        manifest.raw_from = manifest.analysed_until = until
        manifest.files = [
            msgspec.structs.replace(file, stage="kept") if file.table in raw else file for file in manifest.files
        ]
