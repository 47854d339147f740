"""Bytes on disk for the same samples, with each store at its most compact."""

import json
import time
from collections import Counter
from contextlib import ExitStack

from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.simulation import output
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.schemas import TELEMETRY
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet, remote_write, servers
from tests.support.commands import eventually


def bytes_per_sample(folder, nodes, minutes):
    plan, samples = fleet.busy(nodes, minutes * 60, began=int(time.time()) // 7200 * 7200 - 7200), 0
    with ExitStack() as stack:
        store = stack.enter_context(open_store(folder / "ours"))
        victoria = stack.enter_context(servers.victoria_metrics(folder / "victoria"))
        prometheus = stack.enter_context(servers.prometheus(folder / "prometheus"))
        for sequence, frames in enumerate(output.telemetry(plan, 60)):
            batches = fleet.of_the_nodes(plan, output.batches(frames, fleet.BOOT, sequence))
            samples += sum(map(remote_write.samples, batches))
            for body in map(remote_write.encode, batches):
                victoria.ask(victoria.write_path, body)
                prometheus.ask(prometheus.write_path, body)
            with store.change() as change:
                store_batches(change, batches)
            compact(store)
        while roll_up(store):
            compact(store)
        sizes = _ours(store) | {"VictoriaMetrics": _merged(victoria, samples), "Prometheus": _as_block(prometheus)}
    return {name: size / samples for name, size in sizes.items()}


def _ours(store):
    sizes = Counter()
    for part in store.manifest.files:
        sizes["stallscope" if part.table in TELEMETRY else "roll-ups"] += (store.folder / part.path).stat().st_size
    return dict(sizes)


def _merged(victoria, samples):
    """Without its index, which longer series would share."""
    victoria.ask("/internal/force_flush")
    eventually(lambda: victoria.metric('vm_rows{type="storage/') == samples)
    victoria.ask("/internal/force_merge")
    eventually(lambda: victoria.metric('vm_parts{type="storage/') == 1)
    return victoria.metric('vm_data_size_bytes{type="storage/')


def _as_block(prometheus):
    """Also without its index."""
    name = json.loads(prometheus.ask("/api/v1/admin/tsdb/snapshot", b""))["data"]["name"]
    return sum(path.stat().st_size for path in (prometheus.folder / "snapshots" / name).glob("*/chunks/*"))
