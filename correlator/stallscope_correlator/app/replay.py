"""Runs recordings through the real sources, wire format, store and attribution."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from stallscope_collector import wire
from stallscope_collector.machine import recording
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.writer import open_store

EXAMPLE = Path(__file__).parent / "examples" / "lm-nccl-network-peer-hang.jsonl.gz"
BATCHES_PER_FILE = 3600

log = logging.getLogger(__name__)


def replay(recordings: Sequence[Path], data: Path, startup_grace_s: int) -> None:
    """Add the recordings to a data directory. Replaying one again changes nothing."""
    with open_store(data) as store:
        with store.change() as change:
            for path in recordings:
                batches = _batches(path)
                while some := list(islice(batches, BATCHES_PER_FILE)):
                    store_batches(change, some)
        catch_up(store, startup_grace_s)


def _batches(path: Path) -> Iterator[wire.Batch]:
    """One batch a tick, keyed by what was recorded, so that a cut copy and the whole recording agree."""
    header, ticks = recording.read(path)
    boot = hashlib.sha256(msgspec.json.encode(header, order="sorted")).hexdigest()[:32]
    probes, tick = SourceRunners(options=header.sources, quiet=True), None  # The results say what was out of sight.
    for tick in ticks:
        rows = probes.sample_in_turn(ReplayMachine(header, tick), tick.time, tick.calls)
        batch = wire.Batch(header.host, boot, tick.time, wire.pack(wire.Stamped(tick.time, row) for row in rows))
        yield wire.decode(wire.encode(batch))
    if tick is None:
        log.warning("%s holds no ticks", path)
