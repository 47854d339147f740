"""What is done to the rig. Each fault takes it, a seeded source of chance and a number of rounds."""

import errno
import signal
import time
from contextlib import contextmanager

import pytest

from stallscope_collector.spool import BLOCK_BYTES
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.inputs.ingest.write_ahead_log import FRAME, WriteAheadLog
from stallscope_correlator.store import backup, manifest
from tests.delivery.rig import HURRIED_S, account
from tests.support.commands import eventually

STAGES = "inputs.ingest.flush", "store.housekeeping.roll_up", "store.housekeeping.retention", "store.compaction"
PATIENCE_S = 2
STEPS_IN_A_STAGE = 12
"""About the opens, renames and removals with which a stage writes one file and publishes it."""


def kills_at_random(rig, chance, rounds):
    for _ in range(rounds):
        rig.start_correlator(HURRIED_S)
        rig.start_agent()
        rig.produce(1)
        rig.keep_producing()
        for victim in chance.sample([rig.agent, rig.correlator], 2):
            time.sleep(chance.uniform(0, 0.4))
            rig.kill(victim)
        rig.check()


def kills_within_each_stage(rig, chance, rounds):
    for _ in range(rounds):
        _fall_behind(rig)
        for stage in STAGES:
            fate = f"stallscope_correlator.{stage}", chance.randrange(STEPS_IN_A_STAGE)
            budget = RetentionSettings(disk_budget_gib=1e-9 if "retention" in stage else 1)
            rig.start_correlator(HURRIED_S, fate, retention=budget)
            rig.correlator.join(PATIENCE_S)
            if rig.correlator.is_alive():  # The stage had too little to do.
                rig.start_agent()
                rig.keep_producing()
                rig.correlator.join(120)
            assert rig.correlator.exitcode == -signal.SIGKILL, f"never came to {fate}"
            rig.check()


def lost_acknowledgements(rig, chance, rounds):
    """Some repeats reach the correlator that took the batch, and some the next one."""
    for _ in range(rounds):
        rig.start_correlator()
        rig.start_agent()
        with _failing(rig.link, "mute"):
            rig.produce(chance.randint(5, 20))
            eventually(lambda: rig.link.struck["mute"] > 1)
            rig.check()
    assert account.spooled_in(rig.spool) & (account.logged_in(rig.data) | account.stored_in(rig.data).keys())


def partitions(rig, chance, rounds):
    rig.start_correlator()
    rig.start_agent()
    for _ in range(rounds):
        for fault in chance.sample(["down", "cut", "held"], 3):
            rig.produce(chance.randint(1, 5))
            with _failing(rig.link, fault):
                rig.produce(chance.randint(5, 20))


def full_spool(rig, chance, rounds):
    room = chance.randint(5, 15)
    rig.start_correlator()
    for done in range(1, rounds + 1):
        with _failing(rig.link, "down"):
            rig.start_agent(limit_bytes=room * BLOCK_BYTES)
            rig.produce(room + 10)
        rig.await_delivery()
        rig.kill(rig.agent)
        assert rig.tally.lost == 10 * done


def full_disk_of_the_agent(rig, chance, rounds):
    """What waited in memory is on the disk as soon as there is room, so a kill then costs nothing."""
    rig.on_small_disk(rig.spool, kib=1024)
    rig.start_correlator()
    for _ in range(rounds):
        rig.start_agent()
        rig.produce(1)
        rig.await_delivery()
        with _failing(rig.link, "down"):
            with _filled(rig.spool, spare_bytes=chance.randrange(3) * BLOCK_BYTES):
                rig.produce(10)
                assert len(account.spooled_in(rig.spool)) < 3
            rig.produce(1)
            eventually(lambda: rig.link.struck["down"])
            rig.kill(rig.agent)


def full_disk_of_the_correlator(rig, chance, rounds):
    rig.on_small_disk(rig.data, kib=2**16)
    rig.start_correlator(HURRIED_S)
    rig.start_agent()
    for _ in range(rounds):
        rig.produce(chance.randint(5, 20))
        refused = rig.metric("batches_total", code="503")
        with _filled(rig.data, spare_bytes=chance.randrange(8) * BLOCK_BYTES):
            rig.keep_producing()
            eventually(lambda before=refused: rig.metric("batches_total", code="503") > before + 3)
        rig.tally.wanted = 0
        rig.await_delivery()


def damaged_spool(rig, chance, rounds):
    for _ in range(rounds):
        rig.start_agent()
        rig.produce(12)
        rig.kill()
        for path in chance.sample(sorted(rig.spool.glob("*.batch"))[-12:], 4):
            path.write_bytes(damaged(path.read_bytes(), chance))
        rig.settle()
        for unread in rig.spool.glob("*.batch"):  # Damage to its version. The next agent would count it again.
            unread.unlink()
    assert rig.tally.lost == 4 * rounds


def damaged_log(rig, chance, rounds):
    for _ in range(rounds):
        rig.start_correlator()
        eventually(lambda: not any(rig.data.glob("log/*")))
        rig.start_agent()
        rig.produce(12)
        rig.await_delivery()
        rig.kill()
        path = max(rig.data.glob("log/*.log"))
        whole = path.read_bytes()
        path.write_bytes(left := damaged(whole, chance))
        touched = [record for record in _records(whole) if record not in left]
        rig.destroyed += len(touched)
        rig.start_correlator()
        skipped = len(left) - len(whole) + sum(map(len, touched))
        eventually(lambda wanted=skipped: rig.metric("damaged_log_bytes_total") == wanted)
        rig.settle()


def damaged_parquet(rig, chance, rounds):
    for done in range(1, rounds + 1):
        rig.settle()
        path = rig.data / chance.choice([file.path for file in manifest.read(rig.data).files if file.table == "tcp"])
        path.write_bytes(damaged(path.read_bytes(), chance)) if done % 3 else path.unlink()
        rig.start_correlator(HURRIED_S)
        eventually(lambda wanted=done: rig.metric("damaged_files") == wanted)
        rig.start_agent()
        rig.produce(chance.randint(5, 20))
    assert account.set_aside_in(rig.data) >= rounds


def backup_while_running(rig, chance, rounds):
    """A restore holds every row that had been acknowledged when its backup began."""
    rig.start_correlator(HURRIED_S)
    rig.start_agent()
    for number in range(rounds):
        kept, restored = rig.folder / f"backup{number}", rig.folder / f"restored{number}"
        rig.produce(chance.randint(10, 30))
        rig.await_delivery()
        acknowledged = set(range(rig.tally.begun))
        rig.keep_producing()
        time.sleep(chance.uniform(0, 0.3))
        assert not backup.copy(rig.data, kept).faulty
        rig.tally.wanted = 0
        assert not backup.copy(kept, restored).faulty
        stored, pending = account.stored_in(restored), account.logged_in(restored)
        account.balance(acknowledged | stored.keys() | pending, stored, pending, dropped=0)


def damaged(content, chance):
    """Cut at any byte, or with any byte inverted."""
    at = chance.randrange(len(content))
    return content[:at] + chance.choice([b"", bytes([content[at] ^ 0xFF]) + content[at + 1 :]])


def _fall_behind(rig):
    """Leave so many segments in the log, over more than an hour, that one cycle has work for every stage."""
    rig.start_correlator()
    eventually(lambda: not any(rig.data.glob("log/*")))
    rig.start_agent()
    rig.produce(80)
    rig.await_delivery()
    rig.kill()
    log = WriteAheadLog(rig.data / "log", 0)
    for segment in log.seal():
        bodies = sorted(log.read(segment), key=account.number_in)
        for first in range(0, len(bodies), 3):
            log.append(bodies[first : first + 3])
            log.seal()
        log.remove(segment)


def _records(segment):
    while segment:
        size = FRAME.size + FRAME.unpack_from(segment)[1]
        yield segment[:size]
        segment = segment[size:]


@contextmanager
def _failing(link, fault):
    """It lasts until it has struck."""
    link.struck.clear()
    link.fault = fault
    if fault == "held":
        link.flowing.clear()
    yield
    eventually(lambda: link.struck[fault])
    link.fault = None
    link.flowing.set()


@contextmanager
def _filled(folder, spare_bytes):
    ballast = folder / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):  # noqa: PT012
            while True:
                file.write(bytes(2**20))
        file.truncate(file.tell() - spare_bytes)
    yield
    ballast.unlink()


ON_SMALL_DISKS = full_disk_of_the_agent, full_disk_of_the_correlator
"""Mounting one takes root."""
FAULTS = (
    *(kills_at_random, kills_within_each_stage, lost_acknowledgements, partitions, full_spool, *ON_SMALL_DISKS),
    *(damaged_spool, damaged_log, damaged_parquet, backup_while_running),
)
