"""Runs recordings through the real sources, store and attribution."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

import msgspec

from stallscope_collector import wire
from stallscope_collector.errors import UserError
from stallscope_collector.machine import recording
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_correlator.inputs.ingest.deduplication import note_if_new
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.writer import open_store

EXAMPLE = Path(__file__).parent / "examples" / "lm-nccl-network-peer-hang.jsonl.gz"
BATCHES_PER_FILE = 3600
MARGIN_S = 900
"""More than analysis reads from before a saved state."""


def replay(recordings: Sequence[Path], data: Path, startup_grace_s: int) -> None:
    """Add the recordings to a data directory. Replaying one again changes nothing."""
    # Most commands import this module for `--example` alone, and the analysis is slow to import.
    from stallscope_correlator.app.incident_file import reading
    from stallscope_correlator.app.pipeline import catch_up
    from stallscope_correlator.inputs.ingest.flush import store_batches

    with open_store(data) as store:
        with store.change() as change:
            for path in recordings:
                if path.suffix.lower() == ".zip":
                    reading.store(change, path)
                    continue
                batches = _batches(path)
                for first in batches:
                    _check_age(path, first, change.manifest, data)
                    store_batches(change, chain([first], islice(batches, BATCHES_PER_FILE - 1)))
        catch_up(store, startup_grace_s)


def _check_age(path: Path, first: wire.Batch, manifest: Manifest, data: Path) -> None:
    """Analysis resumes from a saved state, and only from one whose raw rows retention has left whole."""
    resumable = min((until for until in manifest.states if until > manifest.raw_from + MARGIN_S), default=None)
    earliest = (resumable or manifest.final_until) if manifest.raw_from else 0
    if first.sequence <= earliest and note_if_new(dict(manifest.stored_batches), first):
        began, limit = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC" for at in (first.sequence, earliest))
        raise UserError(
            f"{path} begins at {began}, and {data} can no longer analyse rows from before {limit}, because of its "
            "retention. Nothing was stored. Replay it without --data, or into a new directory"
        )


def _batches(path: Path) -> Iterator[wire.Batch]:
    """One batch a tick, keyed by what was recorded, so that a cut copy and the whole recording agree."""
    header, ticks = recording.read(path)
    boot = hashlib.sha256(msgspec.json.encode(header, order="sorted")).hexdigest()[:32]
    probes, tick = SourceRunners(options=header.sources, quiet=True), None  # The results say what was out of sight.
    for tick in ticks:
        rows = probes.sample_in_turn(ReplayMachine(header, tick), tick.time, tick.calls)
        yield wire.Batch(header.host, boot, tick.time, wire.pack(wire.Stamped(tick.time, row) for row in rows))
    if tick is None:
        raise UserError(f"{path} holds no sample that can be read, so nothing was stored")
