"""Kills, lost acknowledgements, partitions, full disks, damage and an hour's outage, each with numbered rows.

FAULTS_ROUNDS (8) and FAULTS_SEED (1) set the faults, and FAULTS_NODES (1024) the fleet of the outage. It needs root,
to mount the disks that it fills.
"""

import asyncio
import logging
import os
import random
import resource
import tempfile
import time
import traceback
from pathlib import Path

from tests.delivery import faults, herd
from tests.delivery.rig import Rig
from tests.delivery.rig.account import Account

ROUNDS, SEED, NODES = (
    int(os.environ.get(f"FAULTS_{name}", default)) for name, default in (("ROUNDS", 8), ("SEED", 1), ("NODES", 1024))
)
JOBS = 4


def run() -> bool:
    logging.disable(logging.WARNING)  # A thousand agents complain of each kill.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    trials = {fault.__name__.replace("_", " "): repeated(fault) for fault in faults.FAULTS} | {"outage": outage}
    balanced = [account for name, trial in trials.items() if (account := tried(name, trial))]
    total = Account(*(sum(account[column] for account in balanced) for column in range(len(Account._fields))))
    print(f"{len(balanced)} of {len(trials)} kinds of fault balance (target: all), with seed {SEED}: {total}")
    return len(balanced) == len(trials)


def tried(name, trial):
    began = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
            account = trial(rig)
    except Exception:
        print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
        return None
    print(f"{name}: {account} ({time.monotonic() - began:.0f} s)", flush=True)
    return account


def repeated(fault):
    def trial(rig):
        fault(rig, random.Random(SEED), ROUNDS)
        return rig.settle()

    return trial


def outage(rig):
    outcome = asyncio.run(herd.outage(rig, NODES, min(JOBS, NODES), jobs_from_s=0, beat_s=herd.BATCH_S))
    backlog = herd.OUTAGE_S // herd.BACKLOG_BATCH_S
    print(
        f"{NODES:,} agents came back after a simulated hour, each with {backlog} batches. All were live after "
        f"{outcome.all_live_s:.1f} s. A stalled correlator held the backlog back ({outcome.told_to_wait:,} requests to "
        f"wait) and was killed, and the next had the gap analysed by {outcome.all_in_s:.0f} s. Stalls and ledger equal "
        "an undisturbed run's, and nobody was paged for the past"
    )
    return outcome.account
