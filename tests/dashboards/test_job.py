"""What the Job dashboard shows, of simulated jobs and of real recordings."""

from contextlib import contextmanager
from statistics import median

import pytest

from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.app.replay import replay
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store
from tests.dashboards import seeded
from tests.dashboards.reading import CALM, CONGESTED, columns, panel, titled
from tests.dashboards.seeded import BEGAN, ENDED
from tests.support import recordings, scenes
from tests.support.servers import serving

pytestmark = pytest.mark.slow


def test_a_job_shows_its_stall_in_each_layer(shown):
    job = shown["job"]
    [region] = job["annotation Stalls"]
    assert region["tags"] == "network"
    assert [region[end].timestamp() - BEGAN for end in ("time", "timeend")] == pytest.approx([120, 240], abs=5)
    assert [list(COLOURS)[job["State"]["State"][at] - 1] for at in (CALM, CONGESTED)] == ["working", "network"]
    work, congestion = job["GPU work"]["Mean"], job["Congestion"]["Worst port"]
    assert work[CONGESTED] < 0.7 * work[CALM]
    assert job["Progress and efficiency"]["Utilisation"][CONGESTED] > 0.95
    assert congestion[CONGESTED] > 10 * congestion[CALM]
    assert titled(job, "Throughput")["tokens/s"][CALM] == 500
    assert len(titled(job, "GPUs side")) == 64


def test_a_six_minute_job_has_a_point_each_second_in_every_layer(shown):
    charts = "State", "Progress and efficiency", "GPU power", "Sent by each port", "Storage traffic"
    for series in (next(iter(shown["job"][title].values())) for title in charts):
        assert len(series.keys() & range(CALM, CALM + 360)) > 350


@pytest.mark.parametrize(
    ("job", "begins", "names"),
    [
        (seeded.NETWORK_JOB, "The cluster slowed job", seeded.LEAF),
        (seeded.IDLE_JOB, "Job 1003 lost time mostly to its own", "to idle"),
        (seeded.CHRONIC_JOB, "Job 1007 waited as it usually does", "to storage (chronic)"),
        (seeded.UNDERUSED_JOB, "Nothing was seen to slow", "were underused for 6"),
        (seeded.HEALTHY_JOB, "Nothing was seen to slow", "was not measured"),
        (seeded.UNSEEN_JOB, "Too little of job lab/ada's was measured", "100.0% of its time was not measured"),
    ],
)
def test_the_verdict_says_whose_fault_it_was(connection, job, begins, names):
    [(verdict,)] = columns(panel(connection, "job", "Verdict", job=job), "Text to paste back")
    assert verdict.startswith(begins)
    assert names in verdict


def test_ranks_put_the_hot_gpu_first_and_leave_out_a_neighbours(connection):
    assert columns(panel(connection, "job", "GPUs side", job=seeded.HOT_JOB), "Node", "GPU")[0] == (seeded.HOT_NODE, 3)
    shared = panel(connection, "job", "GPUs side", job=seeded.HEALTHY_JOB)
    assert sorted(columns(shared, "Node", "GPU")) == [("gpu23", 0), ("gpu23", 1)]


def test_a_straggler_is_the_one_stripe_of_the_heatmap(connection):
    rows = panel(connection, "job", "Each GPU's work", job=seeded.HOT_JOB)
    means = {
        name: sum(points.get(at, 0) for at in range(BEGAN + 220, BEGAN + 280)) / 60 for name, points in rows.items()
    }
    assert len(rows) == 24
    assert [name for name, mean in means.items() if abs(mean) >= 8] == [f"{seeded.HOT_NODE}/3"]


def test_the_gpu_that_others_wait_for_in_a_hang_is_a_stripe_too(connection):
    rows = panel(connection, "job", "Each GPU's work", job=seeded.CRASHED_JOB)
    assert [name for name, points in rows.items() if points.get(ENDED - 30, 0) < -25] == [f"{seeded.CRASHED_NODE}/5"]


def test_an_overloaded_server_shows_a_growing_queue_at_the_same_speed(connection):
    def chart(title):
        return panel(connection, "job", title, job=seeded.UNDERUSED_JOB)

    late = BEGAN + 400
    assert [chart("Queue")["Queued"][at] for at in (CALM, late)] == [0, 200]
    assert [chart("Time to first")["To first token"][at] for at in (CALM, late)] == [200, 100_200]
    assert set(chart("Time between")["Mean"].values()) == {20}
    assert {name: points[late] for name, points in chart("Throughput").items()} == {
        "tokens/s": 900,
        "generated tokens/s": 400,
    }
    assert (chart("Requests")["Completed"][late], chart("KV cache")["Fullest"][late]) == (2, 99)


@pytest.mark.parametrize("is_scheduled", [True, False])
def test_an_overload_is_in_the_verdict_and_its_incident_leads_to_the_job(tmp_path, is_scheduled):
    span = scenes.BEGAN, scenes.BEGAN + 150
    with open_store(tmp_path) as store:
        with store.change() as change:
            if is_scheduled:
                ran = {"cluster": "c", "job": "7", "attempt": 1, "start_time": span[0]}
                put(change, Job, [Job(**ran, state="running", seen_time=span[1])])
                put(change, Grant, [Grant(**ran, node="n1", gpus=1)])
            store_batches(change, scenes.batches(list(serving("vllm", scenes.phase("lm", 150), lambda second: 1.5))))
        catch_up(store, 600)
    with seeded.connected(tmp_path) as connection:
        [(verdict,)] = columns(panel(connection, "job", "Verdict", *span, job="7"), "Text to paste back")
        [(incident,)] = connection.execute("SELECT id FROM incidents").fetchall()
        assert columns(panel(connection, "incident", "Jobs hit", *span, incident=incident), "Job") == [("7",)]
    assert verdict.startswith("The server of job 7 was asked for more")
    assert "overloaded from" in verdict


def test_a_shared_gpu_lists_each_workload_with_the_sum_of_its_processes(connection):
    rows = panel(connection, "job", "Shared GPUs", job=seeded.HEALTHY_JOB)
    assert columns(rows, "Workload", "Sharing", "Utilisation") == [
        ("77", "time_slicing", 70),
        ("1005", "time_slicing", 20),
    ]


@contextmanager
def recorded(folder, name, jobs=("4242",)):
    """Replays a real recording, and gives a function from a title and a job to that panel's content."""
    replay(sorted(recordings.FOLDER.glob(f"{name}*.jsonl.gz")), folder, startup_grace_s=600)
    with open_store(folder) as store, store.change() as change:
        # The stand-in for NVML gives every node the same GPU, so only a scheduler can tell that all are the job's.
        held = {"cluster": "lab", "attempt": 0, "gpus": 1, "start_time": 0}
        put(change, Grant, [Grant(**held, job=job, node=node) for job in jobs for node in change.manifest.latest])
    with seeded.connected(folder) as connection:
        [span] = connection.execute("SELECT epoch(min(time)), epoch(max(time)) FROM gpu").fetchall()
        yield lambda title, job="4242": panel(connection, "job", title, *span, job=job)


def test_the_rank_that_stopped_is_the_smallest_group_of_stacks(tmp_path):
    with recorded(tmp_path, "gloo-rank-stops") as shows:
        assert columns(shows("Where its ranks"), "Ranks", "First rank", "Node", "Call") == [
            (1, 1, "gpu02", "torch.save"),
            (2, 0, "gpu01", "torch.distributed.all_reduce"),
        ]


def test_the_rank_that_nccl_finds_behind_has_its_node(tmp_path):
    with recorded(tmp_path, "nccl-rank-behind") as shows:
        assert columns(shows("Ranks that NCCL"), "Rank", "Status", "Node", "Behind by") == [(1, "behind", "gpu02", 1)]


def test_a_slowed_object_store_is_named(tmp_path):
    with recorded(tmp_path, "object-store-slowed") as shows:
        [endpoint] = shows("Object stores")
        assert endpoint["Endpoint"] == "192.0.2.10:9000"
        assert endpoint["Waiting"] > 2
        assert endpoint["Longest wait"] > 100 * endpoint["Round trip"]
        assert set(shows("Threads")["For storage"].values()) == {0}


def test_of_two_jobs_on_a_node_only_the_one_on_the_congested_link_has_retransmits(tmp_path):
    with recorded(tmp_path, "shared-namespace-congested", jobs := ("4242", "4243")) as shows:
        congested, neighbour = (
            {name: median(points.values()) for name, points in shows("Its own TCP, on", job).items()} for job in jobs
        )
        assert congested == pytest.approx({"Retransmits": 0.13, "Time in the network": 0.55}, rel=0.3)
        assert neighbour == pytest.approx({"Retransmits": 0, "Time in the network": 0}, abs=0.01)
        assert shows("Its own TCP: round")["Queueing"]
