"""The accounts of random clusters, against the same figures counted second by second."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pytest

from stallscope_correlator.common.records.clusters import NodeState, Reservation
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import records
from stallscope_correlator.store.housekeeping.result_roll_ups import roll_up_results
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.history import DAY, HOUR, MIDNIGHT, MINUTE, add, analysed, at

LENGTH = 3 * DAY
NODES = ("a", "b", "c")
GPUS = 4
STATES = ("working", "storage", "network")


@dataclass
class Cluster:
    jobs: list = field(default_factory=list)
    grants: list = field(default_factory=list)
    node_states: list = field(default_factory=list)
    reservations: list = field(default_factory=list)
    ledger: list = field(default_factory=list)
    # For each second from MIDNIGHT:
    held: dict = field(default_factory=lambda: defaultdict(lambda: np.zeros(LENGTH)))
    out: dict = field(default_factory=lambda: defaultdict(lambda: np.zeros(LENGTH, bool)))
    reserved: dict = field(default_factory=lambda: defaultdict(lambda: np.zeros(LENGTH, bool)))
    waiting: np.ndarray = field(default_factory=lambda: np.zeros(LENGTH, bool))


def some_span(chance):
    start = chance.randrange(HOUR, LENGTH - 1)
    return start, min(start + chance.randint(1, chance.choice([90, 2 * HOUR, 2 * DAY])), LENGTH)


def add_job(cluster, chance, job):
    start, end = some_span(chance)
    submitted = start - chance.choice([0, chance.randrange(HOUR)])
    cluster.waiting[submitted:start] = True
    attempt = {"cluster": "c", "job": job, "attempt": MIDNIGHT + submitted}
    times = {"start_time": MIDNIGHT + start, "end_time": chance.choice([MIDNIGHT + end, MIDNIGHT + end, None])}
    cluster.jobs.append(
        Job(
            **attempt,
            **times,
            state="unknown",
            team=chance.choice(["x", "y", None]),
            gpus=1,
            submit_time=MIDNIGHT + submitted,
            seen_time=MIDNIGHT + end,
        )
    )
    for node in chance.sample([*NODES, None], chance.randint(1, 2)):
        gpus = chance.choice([0.25, 1, 2])
        cluster.grants.append(Grant(**attempt, **times, node=node, gpus=gpus))
        cluster.held[node][start:end] += gpus
        if node and chance.random() < 0.8:
            book(cluster, chance, attempt | {"node": node}, start, end, gpus)


def book(cluster, chance, whose, start, end, gpus):
    """Each minute is booked in two pieces, which settle apart. Now and then agents saw only one."""
    for minute in range(start // MINUTE * MINUTE, end, MINUTE):
        for begins, ends, settled in ((0, 24, MINUTE), (24, MINUTE, 2 * MINUTE)):
            seconds = min(end, minute + ends) - max(start, minute + begins)
            if seconds > 0 and chance.random() < 0.9:
                times = {"time": MIDNIGHT + minute, "settled": MIDNIGHT + minute + settled}
                cluster.ledger.append(
                    whose | times | {"state": chance.choice(STATES), "gpu_ms": int(seconds * gpus * 1000)}
                )


def add_node(cluster, chance, node):
    changes = [0, *sorted(chance.sample(range(1, LENGTH), 4)), LENGTH]
    for start, end in pairwise(changes):
        state = chance.choice(["available", "available", "drained", "down"])
        cluster.out[node][start:end] = state != "available"
        times = {"start_time": MIDNIGHT + start, "end_time": MIDNIGHT + end}
        cluster.node_states.append(NodeState(cluster="c", node=node, state=state, gpus=GPUS, **times))
    for name in ("one", "two"):
        (start, end), maintenance = some_span(chance), chance.random() < 0.3
        (cluster.out if maintenance else cluster.reserved)[node][start:end] = True
        times = {"start_time": MIDNIGHT + start, "end_time": MIDNIGHT + end}
        cluster.reservations.append(
            Reservation(cluster="c", name=node + name, nodes=[node], maintenance=maintenance, **times)
        )


def random_cluster(chance):
    cluster = Cluster()
    for job in range(25):
        add_job(cluster, chance, str(job))
    for node in NODES:
        add_node(cluster, chance, node)
    return cluster


def write(store, cluster):
    with store.change() as change:
        for rows in (cluster.jobs, cluster.grants, cluster.node_states, cluster.reservations):
            records.put(change, type(rows[0]), rows)
    add(store, "ledger", cluster.ledger)


def capacity_of(cluster, node, seconds):
    held, out, reserved = cluster.held[node][seconds], cluster.out[node][seconds], cluster.reserved[node][seconds]
    free, waiting, open_ = np.maximum(GPUS - held, 0), cluster.waiting[seconds], ~out & ~reserved
    files = (
        np.maximum(held, GPUS),
        free * out,
        held,
        free * (reserved & ~out),
        free * (open_ & waiting),
        free * (open_ & ~waiting),
    )
    return tuple(round(file.sum() * 1000) for file in files)


def check_range(views, cluster, since, until, step):
    span, seconds = f"{at(MIDNIGHT + since)}, {at(MIDNIGHT + until)}", slice(since, until)
    arguments = f"_by({span}, '{step}')" if step else f"({span})"
    usage = views.execute(f"SELECT job, node, state, sum(gpu_ms) FROM usage{arguments} GROUP BY ALL").fetchall()
    allocated, granted = Counter(), Counter()
    for job, node, _, gpu_ms in usage:
        assert gpu_ms > 0
        allocated[job, node] += gpu_ms
    ends = {job.job: job.seen_time for job in cluster.jobs}
    for grant in cluster.grants:
        inside = min(ends[grant.job], MIDNIGHT + until) - max(grant.start_time, MIDNIGHT + since)
        granted[grant.job, grant.node] += max(inside, 0) * grant.gpus * 1000
    assert allocated == granted

    # A state has all of its whole minutes, and at most all of the two that are cut.
    least, most, found = Counter(), Counter(), Counter()
    for row in cluster.ledger:
        minute = row["time"] - MIDNIGHT
        least[row["job"], row["state"]] += row["gpu_ms"] * (since <= minute <= until - MINUTE)
        most[row["job"], row["state"]] += row["gpu_ms"] * (since - MINUTE < minute < until)
    for job, _, state, gpu_ms in usage:
        found[job, state] += gpu_ms * (state != "unmeasured")
    assert least <= found <= most

    if not step:
        teams, by_team = {job.job: job.team for job in cluster.jobs}, Counter()
        for job, _, state, gpu_ms in usage:
            by_team[teams[job], state] += gpu_ms
        assert dict(views.execute(f"SELECT (team, state), gpu_ms FROM team_usage({span})").fetchall()) == by_team

    columns = "installed_ms, unavailable_ms, allocated_ms, reserved_ms, fragmented_ms, no_demand_ms, unallocated_ms"
    sums = ", ".join(f"sum({name})" for name in columns.split(", "))
    rows = views.execute(f"SELECT node, {sums} FROM capacity{arguments} GROUP BY node")
    capacity = {node: rest for node, *rest in rows.fetchall()}
    for node in NODES:
        installed, unavailable, held, *kinds, unallocated = capacity[node]
        assert tuple(capacity[node][:-1]) == capacity_of(cluster, node, seconds)
        assert (installed, unallocated) == (unavailable + unallocated + held, sum(kinds))
    assert sum(row[2] for row in capacity.values()) == allocated.total()
    assert capacity.get(None, [None])[0] is None
    return sorted(usage, key=str)


@pytest.mark.parametrize("seed", range(2))
def test_the_accounts_add_up_for_any_range_before_and_after_roll_up(tmp_path, seed):
    chance = random.Random(seed)
    cluster = random_cluster(chance)
    moment = chance.choice(cluster.ledger)["time"] - MIDNIGHT
    ranges = [
        (0, LENGTH, chance.choice(["1 day", "1 month"])),
        (chance.randrange(DAY), chance.randrange(2 * DAY, LENGTH), [None, "7 hours"][seed % 2]),
        (*some_span(chance), chance.choice(["45 seconds", "25 minutes", "1 hour"])),
        (moment + 7, moment + chance.choice([31, 67]), None),
    ]

    def check():
        with open_views(tmp_path) as views:
            return [check_range(views, cluster, *each) for each in ranges]

    with open_store(tmp_path) as store:
        write(store, cluster)
        before = check()
        analysed(store, MIDNIGHT + chance.randrange(2 * DAY + HOUR, LENGTH))
        roll_up_results(store)
        assert {file.table for file in store.manifest.files} >= {"ledger_hours", "ledger_days"}
        assert check() == before
