"""What jobs wait for, in rows and verdicts. Each test runs on the real kernel, and on recordings of such a run.

Only NVML is a stand-in, and in one scenario NCCL. The agent has the privileges of its systemd unit.
"""

import json
from functools import cache
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from stallscope_collector.source_runner import BLOCKED
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.app.cli import main
from stallscope_correlator.app.replay import replay
from stallscope_correlator.store.database import as_dicts
from stallscope_correlator.store.query import open_views
from tests.live.waits import run, scenarios
from tests.live.waits.scenarios import JOB, NEIGHBOUR, NEIGHBOUR_POD, NODES, POD, STUCK_RANK
from tests.support import recordings

HEALTHY_S = 24
"""Enough for a job to have a normal."""
EDGE_S = 3
SECOND_MACHINE = "192.0.2.10"
RANK_SOURCE = (Path(__file__).parent / "job/torch_rank.py").read_text().split("\n")


class Stored(NamedTuple):
    data: Path
    truth: dict

    def rows(self, table, job="", phase=1):
        """Those of one phase: 0 is healthy, and 1 has the fault. None stands for all."""
        times = self.truth["phases"][phase or 0]
        during = "true" if phase is None else f"epoch(time) BETWEEN {times['start'] + EDGE_S} AND {times['end']}"
        with open_views(self.data) as views:
            found = views.sql(f"SELECT * EXCLUDE (time) FROM {table} WHERE {during} ORDER BY node, time")
            rows = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
        return [row for row in rows if job in row.get("workload", "")]

    def verdict(self, job):
        """The job's one stall, which must lie where the fault did."""
        [stall], fault = self.stalls(job), self.truth["phases"][1]
        slack_s = BLOCK_S + 1 + self.truth.get("uncertain_s", 0)
        assert (stall["start"], stall["end"]) == pytest.approx((fault["start"], fault["end"]), abs=slack_s)
        return stall

    def stalls(self, job):
        query = """
            SELECT * EXCLUDE (start_time, end_time, detected_time), epoch(start_time) AS start, epoch(end_time) AS "end"
            FROM stalls WHERE job IN ($job, 'pod-' || $job) AND epoch(end_time) > $since ORDER BY start
        """
        with open_views(self.data) as views:
            return as_dicts(views.execute(query, {"job": job, "since": self.truth["phases"][1]["start"]}))

    def printed(self, *arguments):
        result = CliRunner().invoke(main, [*arguments, "--data", str(self.data)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return " ".join(result.output.split())

    def loss(self, job):
        steps, phases = self.truth["jobs"][job]["steps"], self.truth["phases"]
        rates = [sum(p["start"] < end <= p["end"] for (end,) in steps) / (p["end"] - p["start"]) for p in phases]
        return 1 - rates[1] / rates[0]


@pytest.fixture(scope="module", params=["saved", pytest.param("live", marks=[pytest.mark.slow, pytest.mark.alone])])
def stored(request, tmp_path_factory):
    folder = recordings.FOLDER
    if request.param == "live":
        request.getfixturevalue("root")
        outcome = run.conduct(tmp_path_factory.mktemp("waits"), request.getfixturevalue("nvml_library"), HEALTHY_S)
        run.save(outcome, folder := tmp_path_factory.mktemp("recordings"))

    @cache
    def replayed(name):
        files = sorted(folder.glob(f"{name}.gpu*.jsonl.gz")) or [folder / f"{name}.jsonl.gz"]
        replay(files, data := tmp_path_factory.mktemp(name), startup_grace_s=600)
        return Stored(data, json.loads((folder / f"{name.partition('.')[0]}.run.json").read_text()))

    return replayed


def total(rows, column):
    return sum(row[column] or 0 for row in rows)


def typical(rows, column):
    return median(row[column] for row in rows if row[column] is not None)


def time_in_network(rows):
    return (total(rows, "sending_ms") - total(rows, "receiver_limited_ms")) / total(rows, "interval_ms")


def test_the_pytorch_rank_that_stops_is_found_with_its_line(stored):
    stacks = stored("gloo-rank-stops").rows("rank_stack")
    assert [(row["node"], row["rank"], row["call"], row["function"]) for row in stacks] == [
        (node, rank, "torch.save" if rank == STUCK_RANK else "torch.distributed.all_reduce", "train")
        for rank, node in enumerate(NODES)
    ]
    for row in stacks:
        assert row["file"].endswith("/torch_rank.py")
        assert f"{row['call']}(" in RANK_SOURCE[row["line"] - 1]


def test_ranks_that_hang_send_nothing_and_wait_for_no_store(stored):
    hang = stored("gloo-rank-stops")
    assert {row["node"] for row in hang.rows("job_tcp") if row["connections"] >= 2} == set(NODES)
    assert time_in_network(hang.rows("job_tcp")) < 0.01
    assert hang.rows("job_endpoint") == []


def test_one_node_asks_nccl_once_and_the_lagging_rank_is_on_a_known_node(stored):
    hang = stored("nccl-rank-behind")
    assert [(row["node"], row["ranks"], row["behind"]) for row in hang.rows("nccl_status")] == [(NODES[0], 3, 1)]
    [lagging] = hang.rows("nccl_rank")
    assert (lagging["rank"], lagging["status"]) == (STUCK_RANK, "behind")
    assert {row["node"] for row in hang.rows("job_tcp") if row["address"] == lagging["address"]} == {NODES[STUCK_RANK]}
    assert hang.rows("rank_stack") == []


def test_threads_wait_for_the_slowed_object_store_and_not_for_the_healthy_one(stored):
    slowed = stored("object-store-slowed")
    own, neighbours = slowed.rows("job_endpoint", JOB), slowed.rows("job_endpoint", NEIGHBOUR)
    assert {(row["endpoint"], row["downloads"]) for row in own} == {(f"{SECOND_MACHINE}:9000", 1)}
    assert mean(row["waiting"] for row in own) > 2.5
    assert mean(row["waiting"] for row in neighbours) < 0.5
    assert slowed.rows("job_endpoint", JOB, phase=0) == []


def test_threads_wait_for_fuse_while_the_main_thread_shows_nothing(stored):
    slowed = stored("fuse-slowed")
    assert typical(slowed.rows("job_threads"), "waiting_for_fuse") >= 3
    assert total(slowed.rows("tasks"), "waiting_for_storage") == 0


@pytest.mark.parametrize(
    ("name", "job", "neighbour", "own_namespace"),
    [
        ("pod-link-congested", POD, NEIGHBOUR_POD, 1),
        ("pod-link-congested.unprivileged", POD, NEIGHBOUR_POD, 1),
        ("shared-namespace-congested", JOB, NEIGHBOUR, 0),
    ],
)
def test_only_the_job_on_the_congested_link_retransmits(stored, name, job, neighbour, own_namespace):
    own, neighbours = (stored(name).rows("job_tcp", each) for each in (job, neighbour))
    assert total(own, "retransmits") / total(own, "segments_out") > 0.02
    assert total(neighbours, "retransmits") / total(neighbours, "segments_out") < 0.004
    assert {row["own_namespace"] for row in own + neighbours} == {own_namespace}


@pytest.mark.parametrize(
    ("name", "job", "neighbour"),
    [
        ("pod-link-congested", POD, NEIGHBOUR_POD),
        ("pod-link-queues", POD, NEIGHBOUR_POD),
        ("shared-namespace-congested", JOB, NEIGHBOUR),
    ],
)
def test_time_in_the_network_accounts_for_the_loss_but_not_for_a_slow_peer(stored, name, job, neighbour):
    fault = stored(name)
    assert min(fault.loss(job), fault.loss(neighbour)) > 0.4, "the rig's faults hardly slowed the jobs"
    assert time_in_network(fault.rows("job_tcp", job)) == pytest.approx(fault.loss(job), abs=0.25)
    assert time_in_network(fault.rows("job_tcp", neighbour)) < 0.1


@pytest.mark.parametrize(("name", "step_us"), [("pod-link-queues", 1), ("pod-link-queues.unprivileged", 10_000)])
def test_a_link_that_only_queues_shows_in_the_round_trip_time(stored, name, step_us):
    own, neighbours = (stored(name).rows("job_tcp", each) for each in (POD, NEIGHBOUR_POD))
    assert total(own, "retransmits") / total(own, "segments_out") < 0.004
    assert (typical(own, "rtt_us") > 40_000, typical(own, "rtt_step_us")) == (True, step_us)
    assert max(row["rtt_us"] or 0 for row in neighbours) < 20_000


def test_the_agent_says_what_it_lacks_in_a_pod_until_it_may_enter(stored):
    def statuses(name):
        rows = stored(name).rows("source_health", phase=None)
        # On a busy machine a read can take so long that it counts as blocked.
        return {row["status"] for row in rows if row["source"] == "job_sockets" and row["detail"] != BLOCKED.detail}

    assert (statuses("pod-link-queues"), statuses("pod-link-queues.unprivileged")) == ({"ok"}, {"ok", "limited"})
    assert typical(stored("pod-link-queues").rows("job_tcp", POD), "queueing_us") > 40_000


@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("gloo-rank-stops", "2 ranks wait in `all_reduce`; rank 1 on gpu02 is in `torch.save`, torch_rank.py:23"),
        ("nccl-rank-behind", "rank 1 on gpu02 is behind by 1 AllReduce"),
    ],
)
def test_a_hang_names_its_rank_with_the_node_and_gpu(stored, name, evidence):
    stall = stored(name).verdict(JOB)
    assert (stall["cause"], stall["culprits"], stall["part"]) == ("hang", [NODES[STUCK_RANK]], "GPU-gpu02-0")
    assert "rank 1 (GPU 0 on gpu02)" in stall["summary"]
    assert evidence in stored(name).printed("explain", JOB)
    [incident] = json.loads(stored(name).printed("incidents", "--format", "json"))
    assert evidence in stored(name).printed("incidents", incident["id"])


def test_the_slowed_object_store_is_storage_with_its_endpoint(stored):
    slowed = stored("object-store-slowed")
    stall = slowed.verdict(JOB)
    assert (stall["cause"], stall["part_kind"], stall["part"]) == ("storage", "endpoint", f"{SECOND_MACHINE}:9000")
    assert stall["lost_fraction"] == pytest.approx(slowed.loss(JOB), abs=0.1)
    assert slowed.stalls(NEIGHBOUR) == []


def test_slowed_fuse_is_storage(stored):
    stall = stored("fuse-slowed").verdict(JOB)
    assert (stall["cause"], stall["lost_fraction"]) == (
        "storage",
        pytest.approx(stored("fuse-slowed").loss(JOB), abs=0.1),
    )


@pytest.mark.parametrize(
    ("name", "job", "neighbour"),
    [
        *((f"pod-link-{kind}", POD, NEIGHBOUR_POD) for kind in ("congested", "queues")),
        *((f"pod-link-{kind}.unprivileged", POD, NEIGHBOUR_POD) for kind in ("congested", "queues")),
        ("shared-namespace-congested", JOB, NEIGHBOUR),
    ],
)
def test_only_the_job_on_the_bad_link_is_network(stored, name, job, neighbour):
    stall = stored(name).verdict(job)
    assert (stall["cause"], stall["lost_fraction"]) == ("network", pytest.approx(stored(name).loss(job), abs=0.1))
    assert stall["part"] is None, "its neighbour's connections show that the node is sound"
    assert stored(name).verdict(neighbour)["cause"] == "straggler"


@pytest.mark.parametrize("job", [scenarios.ON_MIG, scenarios.TIME_SLICED, scenarios.ALONE_UNDER_MPS])
def test_a_job_on_a_shared_gpu_has_its_own_verdict(stored, job):
    assert stored("shared-gpus").verdict(job)["cause"] == "storage"
    assert f"waiting for the object store {SECOND_MACHINE}:9000" in stored("shared-gpus").printed("explain", job)


def test_nobody_is_given_the_work_or_the_stall_of_another_on_its_gpu(stored):
    shared = stored("shared-gpus")
    assert "did not compute" in shared.printed("explain", NEIGHBOUR)
    assert shared.stalls(NEIGHBOUR) == shared.stalls(scenarios.SHARING_MPS) == []
    assert "were not read, or were shared in a way" in shared.printed("explain", scenarios.SHARING_MPS)


def test_the_alert_of_a_bad_link_leaves_out_the_neighbour_and_has_a_check_for_tcp(stored):
    incidents = json.loads(stored("pod-link-queues").printed("incidents", "--format", "json"))
    [incident] = (each["id"] for each in incidents if each["cause"] == "network")
    message = stored("pod-link-queues").printed("incidents", incident)
    assert (POD in message, NEIGHBOUR_POD in message, "ss --tcp" in message) == (True, False, True)


def test_jobs_that_wait_for_one_endpoint_are_one_incident(stored):
    [incident] = json.loads(stored("shared-gpus").printed("incidents", "--format", "json"))
    assert (incident["part"], incident["jobs"], incident["owner"]) == (f"{SECOND_MACHINE}:9000", 3, "storage")
    assert "Do not drain" in stored("shared-gpus").printed("incidents", incident["id"])
