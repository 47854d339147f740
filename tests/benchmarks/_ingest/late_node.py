"""One node's rows come ten minutes late. That must cost little, and give the results of rows that came on time."""

import shutil
import time

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.analysis.driver.rerun import Rerunner
from stallscope_correlator.app.server.garbage import GarbageCollector
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.simulation import output
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet
from tests.benchmarks._ingest.workload import HISTORY_S, of_nodes
from tests.support.reanalysis import RESULTS, results

LATE_S, GRACE_S = 600, 600
MOST_SHARE, RUNS = 0.05, 3
COMPARED = {name: RESULTS[name] for name in ("stalls", "ledger", "job_gpus")}


def run(folders, nodes):
    plan, late = fleet.busy(nodes, HISTORY_S + LATE_S), next(folders)
    node = _node_of_small_jobs(plan)
    bodies = store_all_but(node, plan, late)
    before = results(late, COMPARED)

    def one_run():
        return [take_late_rows(shutil.copytree(late, next(folders)), bodies, is_whole) for is_whole in (False, True)]

    runs = sorted((one_run() for _ in range(RUNS)), key=_share)
    (node_s, found), (cluster_s, expected) = runs[RUNS // 2]
    assert before != expected, "the late node's rows change nothing"
    different = sum(len(set(map(repr, found[name])) ^ set(map(repr, expected[name]))) for name in COMPARED)
    print(
        f"ten late minutes of one node of {plan.cluster.nodes:,} take {node_s:.2f} CPU-s, {node_s / cluster_s:.1%} of "
        f"the {cluster_s:.1f} with a rerun of the cluster (target {MOST_SHARE:.0%}), in the median of "
        f"{RUNS} runs ({_share(runs[0]):.1%} to {_share(runs[-1]):.1%}); "
        f"{different} of {sum(map(len, expected.values())):,} rows of results differ",
        flush=True,
    )
    return node_s < MOST_SHARE * cluster_s and not different


def _share(run):
    (node_s, _), (cluster_s, _) = run
    return node_s / cluster_s


def _node_of_small_jobs(plan):
    """A rerun of a large job rightly costs in proportion to that job."""
    small = plan.placement.gpu["gpus_per_node"] == 2
    return plan.cluster.names["node"][plan.cluster.gpu_node[small][0]]


def store_all_but(node, plan, folder):
    """Leaves the directory as a running correlator would have, and returns the batches that it lacks."""
    names, bodies = plan.cluster.names["node"], []
    others = [name for name in names if name != node]
    fleet.store_records(folder, plan)
    with open_store(folder) as store:
        for sequence, frames in enumerate(output.telemetry(plan, BATCH_S)):
            if is_late := (end_s := (sequence + 1) * BATCH_S) > HISTORY_S:
                bodies += map(wire.encode, output.batches(of_nodes(frames, [node]), fleet.BOOT, sequence))
            with store.change() as change:
                output.store_frames(change, [of_nodes(frames, others if is_late else names)])
            if end_s % 60 == 0:
                analyse_all(store, GRACE_S)
                risks.update(store, store.manifest.newest)
                roll_up(store)
    return bodies


def take_late_rows(folder, bodies, reruns_the_cluster=False):
    """The CPU time to store them, look for risks and replace the final results, and then all results.

    The provisional results are left out of the time, because a running correlator makes them anew every minute.
    """
    GarbageCollector()  # As in a running correlator. Otherwise this benchmark's own rows would be scanned.
    with open_store(folder) as store:
        began = time.process_time()
        with store.change() as change:
            store_batches(change, map(wire.decode, bodies))
            if reruns_the_cluster:
                change.manifest.reruns = ()
                change.manifest.analyse_from(change.manifest.unanalysed_from)
        risks.update(store, store.manifest.newest)
        rerunner = Rerunner(store, GRACE_S)
        while rerunner.step():
            pass
        cpu_s = time.process_time() - began
        analyse_all(store, GRACE_S)
    return cpu_s, results(folder, COMPARED)
