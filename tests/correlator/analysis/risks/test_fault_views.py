"""`failed_jobs`, `offenders`, `changes`, `checkpoints` and `odd_nodes`."""

import re
from pathlib import Path

import pytest

from stallscope_correlator.analysis import risks
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.risks import Version
from stallscope_correlator.store.query import open_views
from tests.support.risks import BEGAN, add, ask, at, rows

DAY = 1440
FELL_OFF = {"kind": "xid", "code": 79, "severity": "critical", "layer": "hardware", "meaning": "Fell off the bus"}
PAGE_FAULT = {"kind": "xid", "code": 31, "severity": "warning", "layer": "application"}


def attempt(job, state="failed", gpus=8, uuids=None, node=None):
    """It runs from minute 10 to minute 70, on a node of 8 GPUs that is named after it."""
    named = {"cluster": "c", "job": job, "attempt": BEGAN, "start_time": at(10), "end_time": at(70)}
    return [
        Job(**named, state=state),
        Grant(**named, node=node or job, gpus=gpus, gpu_uuids=uuids),
        NodeState(cluster="c", node=node or job, state="available", gpus=8, start_time=BEGAN),
    ]


def stall(job, cause, start, end, **columns):
    named = {"cluster": "c", "job": job, "attempt": BEGAN, "settled": at(end), "lost_fraction": 1.0}
    return named | {"cause": cause, "start_time": at(start), "end_time": at(end)} | columns


def booked(job, state="working", gpu_ms=480_000):
    named = {"cluster": "c", "job": job, "attempt": BEGAN, "node": job, "settled": at(70)}
    return named | {"time": at(69), "state": state, "gpu_ms": gpu_ms}


def test_who_is_to_blame_for_a_failed_job(store):
    stories = {
        "xid": ("infrastructure", "xid 79: Fell off the bus"),
        "own-xid": ("job", "xid 31"),
        "oom": ("job", "oom_kill"),
        "earlier": ("job", None),
        "old-log": ("job", None),
        "neighbour": ("job", None),
        "shared": ("unknown", "xid 79: Fell off the bus"),
        "unwatched": ("unknown", None),
        "down": ("infrastructure", "the node went down: Not responding"),
        "starved": ("infrastructure", "storage"),
        "recovered": ("job", None),
        "hung": ("unknown", "hang"),
    }
    unusual = {
        "neighbour": {"gpus": 1, "uuids": ["mine"]},
        "shared": {"gpus": 1},
        "oom": {"gpus": 1},
        "down": {"state": "requeued"},
        "starved": {"state": "timeout"},
    }
    add(
        store,
        *(record for job in stories for record in attempt(job, **unusual.get(job, {}))),
        *attempt("fine", "completed"),
        NodeState(cluster="c", node="down", state="down", reason="Not responding", start_time=at(70.5)),
        event=[
            *rows([58], node="xid.example.org", gpu="g", **PAGE_FAULT),
            *rows([59], node="xid.example.org", gpu="g", **FELL_OFF),
            *rows([69], node="own-xid", gpu="g", **PAGE_FAULT),
            *rows([69], node="oom", kind="oom_kill", cgroup="/slurm/job_oom/step_0"),
            *rows([69], node="neighbour", kind="oom_kill", cgroup="/slurm/job_neighbour2/step_0"),
            *rows([9], node="earlier", gpu="g", **FELL_OFF),
            *rows([69], node="old-log", gpu="g", age_ms=86_400_000, **FELL_OFF),
            *(row for node in ("neighbour", "shared", "fine") for row in rows([69], node=node, gpu="g", **FELL_OFF)),
        ],
        stalls=[
            stall("starved", "storage", 20, 40),
            stall("recovered", "storage", 20, 40),
            stall("hung", "hang", 60, 70),
        ],
        ledger=[booked(job, "unmeasured" if job == "unwatched" else "working") for job in stories],
    )
    told = ask(store, "SELECT job, (blame, preceded_by), (gpu_hours, part) FROM failed_jobs")
    assert {job: story for job, story, _ in told} == stories
    costs = {job: cost for job, _, cost in told}
    assert (costs["xid"], costs["shared"]) == ((8, "g"), (1, None))


def test_an_offender_is_counted_once_per_episode_and_followed_when_it_moves(store):
    seat = {"what": "gpu", "device": "0000:19:00.0", "value": "g", "serial": "S1"}
    add(
        store,
        *attempt("7", node="n1"),
        Version(node="n1", **seat, start_time=BEGAN, end_time=at(DAY)),
        Version(node="n2", **seat, start_time=at(DAY)),
        event=[
            *rows([60, 61, 65], gpu="g", **FELL_OFF),
            *rows([20 * DAY], node="n2", gpu="g", **FELL_OFF),
            *rows([0, 1, 30], node="n3", gpu="one-storm", **FELL_OFF),
            *rows([0, DAY], node="n3", gpu="misused", **PAGE_FAULT),
        ],
        stalls=[stall("7", "hardware", 60.5, 70, part_kind="gpu", part="g", lost_gpu_seconds=3600.0)],
    )
    columns = "part, node, serial, episodes, epoch(first_time), epoch(last_time), jobs_hit, lost_gpu_hours"
    assert ask(store, f"SELECT {columns}, failed_gpu_hours FROM offenders") == [
        ("g", "n2", "S1", 2, at(60) + 10, at(20 * DAY) + 10, 1, 1, 8)
    ]


def test_changes_are_seen_once_and_a_missed_reading_is_none(store):
    kernels = ["6.1", None, "6.1", "6.8", "6.8", "6.1"]
    driver = {"driver": lambda minute: "550" if minute < 3 else "570"}
    add(
        store,
        platform=rows(range(6), kernel=kernels.__getitem__, bios="1.0"),
        gpu_info=[
            *rows(range(6), pci_address="19", gpu=lambda minute: "old" if minute < 4 else "new", **driver),
            *rows(range(6), pci_address="3b", gpu="other", **driver),
        ],
    )
    for minute in (2, 6):
        risks.update(store, at(minute))
    add(store, platform=rows([0], node="late", kernel="5.15"))
    risks.update(store, at(6))
    assert ask(store, "SELECT epoch(time), what, device, before, after FROM changes ORDER BY ALL") == [
        (at(3) + 10, "gpu_driver", None, "550", "570"),
        (at(3) + 10, "kernel", None, "6.1", "6.8"),
        (at(4) + 10, "gpu", "19", "old", "new"),
        (at(5) + 10, "kernel", None, "6.8", "6.1"),
    ]


def test_checkpoints_are_slow_only_against_the_jobs_own_habit(store):
    lengths = {"slowed": [1, 1, 1, 3], "steady": [3, 3, 3.2], "young": [1, 3]}
    writes = [
        stall(job, "checkpoint", 10 * n, 10 * n + minutes, lost_gpu_seconds=60.0 * minutes)
        for job, each in lengths.items()
        for n, minutes in enumerate(each)
    ]
    add(store, stalls=[*writes, stall("slowed", "storage", 50, 60)], ledger=[booked("slowed", gpu_ms=3_600_000)])
    assert ask(store, "SELECT job, count, usual_s, latest_s, gpu_time_share, slow FROM checkpoints ORDER BY job") == [
        ("slowed", 4, 60, 180, pytest.approx(0.1), True),
        ("steady", 3, 180, 192, None, False),
        ("young", 2, 60, 180, None, None),
    ]


def test_odd_nodes_differ_from_peers_of_their_model_under_like_load(store):
    usual = {"utilisation_pct": 100, "sm_clock_mhz": 1900, "temperature_c": 60, "power_w": 600, "pcie_width": 16}
    fleet = {
        "sound": {},
        "slow": {"sm_clock_mhz": 1200, "pcie_width": 8},
        "hot": {"temperature_c": 78, "sm_clock_mhz": 1850},
        "idle": {"utilisation_pct": 0, "sm_clock_mhz": 345, "power_w": 70, "pcie_width": 1},
        "older": {"sm_clock_mhz": 1400},
    }
    tables = {"gpu": [], "gpu_info": [], "rdma_port": [], "platform": []}
    for node, differences in fleet.items():
        tables["gpu"] += rows(range(3), node=node, gpu=node, **usual | differences)
        tables["gpu_info"] += rows(range(3), node=node, gpu=node, model="A100" if node == "older" else "H100")
        rate = 200_000 if node in ("idle", "older") else 400_000
        tables["rdma_port"] += rows(range(3), node=node, device="mlx5_0", rate_mbit_per_s=rate)
        tables["platform"] += rows(range(3), node=node, kernel="5.15" if node in ("hot", "older") else "6.8")
    add(store, **tables)
    risks.update(store, at(3))
    odd = f"odd_nodes(to_timestamp({at(0)}), to_timestamp({at(3)}))"
    assert ask(store, f"SELECT node, measure, value, usual, peers FROM {odd} ORDER BY ALL") == [
        ("hot", "kernel", "5.15", "6.8", 4),
        ("hot", "temperature_c", "78", "60", 3),
        ("idle", "rate_mbit_per_s", "200000", "400000", 4),
        ("slow", "pcie_width", "8", "16", 3),
        ("slow", "sm_clock_mhz", "1200", "1850", 3),
    ]


def test_the_manual_names_every_column_and_its_queries_run(store):
    page = (Path(__file__).parents[4] / "docs/risks.md").read_text()
    views = ["risks", "versions", "changes", "failed_jobs", "offenders", "checkpoints", "odd_nodes(now(), now())"]
    with open_views(store.folder, used_in=" ".join(views)) as connection:
        columns = {column for view in views for column in connection.sql(f"FROM {view}").columns}
        assert [column for column in columns if f"`{column}`" not in page] == []
        assert [connection.sql(sql).fetchall() for sql in re.findall(r"(?s)```sql\n(.*?)```", page)] == [[]] * 3
