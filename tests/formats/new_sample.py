"""Writes the sample of this release's version of the data directory. Run it once, just before the release."""

import shutil
from pathlib import Path

from stallscope_collector import wire
from stallscope_collector.bookmarks import Bookmarks
from stallscope_collector.spool import Spool
from stallscope_collector.tables.events import Event
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.store import manifest
from stallscope_correlator.store.writer import open_store
from tests.support.reanalysis import tell
from tests.support.scenes import BEGAN, batches, phase

STORED_S = 225
"""Long enough for the last saved state to lie within the stall."""


def write(folder):
    sent = list(batches(phase("resnet", 40) + phase("slow disk", STORED_S - 35) + phase("resnet", 20)))
    stored, logged, spooled = sent[: STORED_S // 5], sent[-5:-2], sent[-3:]
    job = {"cluster": "c", "job": "7", "attempt": BEGAN, "start_time": BEGAN}
    with open_store(folder / "data") as store:
        tell(store, [Job(**job, state="running", owner="u1", gpus=1), Grant(**job, node="n1", gpus=1)])
        pipeline = Pipeline(store, 600, now=lambda: BEGAN + STORED_S)
        pipeline.log.append([wire.encode(batch) for batch in stored])
        pipeline.cycle()
        with store.change() as change:
            IncidentTracker(store.snapshot(), AlertSettings(), BEGAN).advance(change, BEGAN + STORED_S)
            change.manifest.analyse_from(BEGAN + 10, BEGAN + 15, ["n1"])  # A rerun is waiting.
        pipeline.log.append([wire.encode(batch) for batch in logged])
    (folder / "data" / "lock").unlink()
    (folder / "spool").mkdir()
    spool = Spool(folder / "spool", 2**30)
    for batch in spooled:
        spool.add(batch)
    event = wire.Stamped(BEGAN, Event(source="kernel_log", bookmark="b/2"))
    Bookmarks(folder / "spool").note(wire.Batch("n1", "boot", 0, wire.pack([event])))


if __name__ == "__main__":
    shutil.rmtree(sample := Path(__file__).with_name(f"v{manifest.VERSION}"), ignore_errors=True)
    write(sample)
