"""Constructed jobs, cut together from the rows of the real recordings. Rows hold increases, so cuts are clean."""

import dataclasses
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl

from stallscope_collector import wire
from stallscope_collector.machine import recording
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.tables.gpu import Gpu, GpuCounters, GpuHolder
from stallscope_correlator.analysis.allocation.job_names import with_stored_names
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.analysis.signals.readings import Readings
from stallscope_correlator.analysis.state import State
from stallscope_correlator.analysis.step import StepInputs, advance
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.serving.reports.results import Results, StallRow
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store
from tests.support.recordings import CHECKPOINT, LOADER, NCCL, RESNET, path_of

BEGAN = 1_790_000_017
WORKLOAD = "/system.slice/slurmstepd.scope/job_7"
PHASES = {
    "resnet": (RESNET, 12, 50),
    "resnet starting": (RESNET, 5, 9),
    "slow disk": (RESNET, 53, 85),
    "cpus taken": (RESNET, 110, 142),
    "slow loaders": (LOADER, 10, 67),
    "nccl": (NCCL, 12, 50),
    "congested": (NCCL, 53, 85),
    "slow peer": (NCCL, 111, 143),
    "hung": (NCCL, 167, 207),
    "lm": (CHECKPOINT, 24, 67),
    "saving": (CHECKPOINT, 69, 87),
    "idle": (CHECKPOINT, 144, 181),
}


@cache
def _recorded_rows(name):
    header, ticks = recording.read(path_of(name))
    probes = SourceRunners()
    return [probes.sample_in_turn(ReplayMachine(header, tick), tick.time) for tick in ticks]


def times(factor):
    return lambda value: round(value * factor)


def work(factor):
    """GPU changes for that share of the work, in kernels that keep the GPU looking busy."""
    return {f"{unit}_active_permille": times(factor) for unit in ("sm", "tensor", "dram")}


def gaps(factor):
    """GPU changes for that share of the work, with the GPU idle in between."""
    idle_power = {"power_w": lambda watts: round(122 + (watts - 122) * factor)}
    return work(factor) | idle_power | {"graphics_active_permille": times(factor), "utilisation_pct": times(factor)}


def edit(seconds, **tables):
    """Change columns by table: to a value or by a function. A table given as None is left out."""

    def changed(row):
        changes = tables.get(row.table, {})
        old = {name: getattr(row, name) for name in changes}
        new = {name: (old[name] and new(old[name])) if callable(new) else new for name, new in changes.items()}
        return dataclasses.replace(row, **new)

    return [[changed(row) for row in rows if tables.get(row.table, {}) is not None] for rows in seconds]


def phase(name, seconds, **tables):
    """So many seconds of a recorded phase, repeated if need be, as a list of rows for each second."""
    source, start, end = PHASES[name]
    recorded = list(islice(cycle(_recorded_rows(source)[start:end]), seconds))
    one_job = {table: {"workload": WORKLOAD} for table in ("gpu_holder", "cgroup", "tasks")}
    return edit(edit(recorded, **one_job), **tables)


def on_gpus(*scenes):
    """One job on several GPUs of a node, each following its own scene. The host follows the first."""

    def gpu_rows(index, rows):
        for row in rows:
            if isinstance(row, Gpu):
                yield dataclasses.replace(row, gpu=f"GPU-{index}", gpu_index=index)
            elif isinstance(row, GpuHolder | GpuCounters):
                yield dataclasses.replace(row, gpu=f"GPU-{index}")
            elif index == 0:
                yield row

    return [
        [row for index, rows in enumerate(each) for row in gpu_rows(index, rows)] for each in zip(*scenes, strict=True)
    ]


def batches(scene, node="n1", seconds_each=5, gpus_of=None):
    """Second `i` of the scene begins at `BEGAN + i`."""
    for sequence, first in enumerate(range(0, len(scene), seconds_each)):
        seconds = enumerate(scene[first : first + seconds_each], start=BEGAN + first + 1)
        stamped = [wire.Stamped(time, _on_node(row, gpus_of or node)) for time, rows in seconds for row in rows]
        yield wire.Batch(node, "boot", sequence, wire.pack(stamped))


def _on_node(row, node):
    return dataclasses.replace(row, gpu=f"{node}-{row.gpu}") if hasattr(row, "gpu") else row


def store_scenes(folder, startup_grace_s=600, records=(), **scenes):
    with open_store(folder) as store:
        with store.change() as change:
            for kind in set(map(type, records)):
                put(change, kind, [record for record in records if type(record) is kind])
            store_batches(change, (batch for node, scene in scenes.items() for batch in batches(scene, node)))
        analyse_all(store, startup_grace_s)


def everything(folder):
    queries = {view: f"FROM {view} ORDER BY ALL" for view in ("stalls", "ledger", "timeline", "job_gpus")}
    with open_views(folder, used_in=" ".join(queries.values())) as views:
        return {view: views.sql(query).fetchall() for view, query in queries.items()}


def judge(scene, startup_grace_s=600, same_gpus=False, **other_nodes):
    """In one step of analysis, which is quickest. The driver's tests show that other steps give the same."""
    with TemporaryDirectory() as folder, open_store(Path(folder)) as store:
        with store.change() as change:
            store_batches(
                change,
                (
                    each
                    for node, rows in ({"n1": scene} | other_nodes).items()
                    for each in batches(rows, node, gpus_of=same_gpus and "n1")
                ),
            )
        readings, start = Readings(store.snapshot()), State(BEGAN // 60 * 60)
        step = advance(
            start,
            StepInputs(readings, readings, startup_grace_s),
            [start.until],
            store.manifest.newest,
            provisional=True,
        )
    tables = {table: with_stored_names(rows) for table, rows in step.provisional.items()}
    rows = (
        tables["stalls"].sort("start_time", "job").rename(lambda name: name.removesuffix("_time")).to_dicts()
        if "stalls" in tables
        else []
    )
    booked = tables["ledger"].group_by("state").agg(pl.col("gpu_ms").sum())
    gpu_seconds = {state: ms / 1000 for state, ms in booked.iter_rows()}
    return Results(msgspec.convert(rows, list[StallRow], strict=False), gpu_seconds, blind_spots=[])


def spans(found):
    return [(stall.cause, stall.start - BEGAN, stall.end - BEGAN) for stall in found.stalls]


def only_stall(found, cause, start, end, loss=None):
    """Check that this is all that was reported, to within three seconds and eight points, and return it."""
    assert [stall.cause for stall in found.stalls] == [cause], spans(found)
    [stall] = found.stalls
    assert abs(stall.start - BEGAN - start) <= 3, spans(found)
    assert abs(stall.end - BEGAN - end) <= 3, spans(found)
    assert stall.detected - BEGAN - start <= 30
    assert loss is None or abs(stall.lost_fraction - loss) <= 0.08, stall.lost_fraction
    return stall


def between(healthy, fault):
    """The fault from second 40, with healthy work on both sides."""
    return phase(healthy, 40) + fault + phase(healthy, 20)


def gloo(progress, seconds, **tables):
    """A job whose collective waits on the CPU: the GPU idles, the process sleeps, and write calls count the socket."""
    flow = times(progress)
    tasks = {
        "write_call_kib": round(66_000 * progress),
        "read_call_kib": flow,
        "busiest_main_thread_ms": round(550 * progress),
        "waiting_for_peer": 1,
    }
    network = {"nic": {"tx_kib": flow, "rx_kib": flow}, "tcp": {"segments_out": flow, "retransmits": flow}}
    return edit(phase("nccl", seconds, gpu=gaps(0.55 * progress), tasks=tasks, **network), **tables)


def adding(seconds, *rows):
    """The same rows in every second."""
    return [[*each, *rows] for each in seconds]
