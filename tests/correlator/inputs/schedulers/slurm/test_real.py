"""One correlator follows one real Slurm twice over: by its commands, and through slurmrestd."""

import json
import math
import signal
import time
from contextlib import contextmanager

import pytest

from stallscope_correlator.common.records.clusters import ClusterState, NodeState, Reservation
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers.slurm import controller, scontrol
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.database import Snapshot
from tests.support.commands import STALLSCOPE, eventually, free_port, running, sql
from tests.support.slurm import real_slurm

pytestmark = pytest.mark.slow

CLUSTERS = "by-commands", "by-rest"
ODD_NAME = "a|b JobState=FAILED\n'; é"
CONFIG = """
[[correlator.slurm]]
cluster = "by-commands"
period_s = 0.5
slurm_conf = "{slurm.hasty_conf}"

[[correlator.slurm]]
cluster = "by-rest"
period_s = 0.5
url = "unix:{slurm.rest_socket}"
"""


class Correlator:
    def __init__(self, folder, slurm):
        self.data, self.config = folder / "data", folder / "stallscope.toml"
        self.config.write_text(CONFIG.format(slurm=slurm))

    @contextmanager
    def serving(self):
        options = "--config", self.config, "--data", self.data, "--listen", f"127.0.0.1:{free_port()}"
        with running(STALLSCOPE, "serve", *options) as process:
            eventually((self.data / manifest.NAME).exists)
            yield
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 0

    def stored(self, kind, **alike):
        found = records.active(Snapshot(self.data, manifest.read(self.data)), kind, 0, **alike)
        return sorted(found, key=lambda each: (each.start_time or math.inf, getattr(each, "node", "")))

    def sees(self, kind, **alike):
        eventually(lambda: {each.cluster for each in self.stored(kind, **alike)} == set(CLUSTERS))


def requeue(slurm, job):
    slurm.wait_until_begun(job)
    # Accounting learns of a start up to 5 s late, and may never do so if the job is requeued before.
    eventually(lambda: slurm("sacct", "-XPn", "--format=State", f"--jobs={job}").strip() == "RUNNING")
    time.sleep(1)  # Attempts are told apart by the second of their submission.
    slurm("scontrol", "requeue", job)
    slurm.wait_for(job, "PENDING")
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now+2")  # A node refuses a job that it only just killed.
    slurm.wait_until_begun(job, restarts=1)


def accounts(slurm):
    """Each attempt on whole GPUs, by sacct's own arithmetic."""
    columns = "--format=JobIDRaw,Submit,State,ElapsedRaw,AllocTRES"
    rows = slurm("sacct", "-DXPn", "--starttime=now-1hour", "--partition=train", columns).splitlines()
    return {
        (job, int(submit)): (state.split()[0].lower(), int(elapsed) * int(counts["gres/gpu"]))
        for job, submit, state, elapsed, tres in (row.split("|") for row in rows)
        if "gres/gpu" in (counts := dict(each.split("=") for each in tres.split(",") if each))
    }


def while_followed(slurm, correlator):
    jobs = {
        "uneven": slurm.submit("--nodes=2", "--gpus=5", f"--job-name={ODD_NAME}"),
        "requeued": slurm.submit("--gres=gpu:1"),
        "slice": slurm.submit("--partition=small", "--gres=gpu:3g.40gb:1"),
        "shards": slurm.submit("--partition=small", "--gres=shard:3"),
        "cpu": slurm.submit(),
        "suspended": slurm.submit("--gres=gpu:1"),
        "killed": slurm.submit("--partition=small", "--gres=gpu:1g.10gb:1"),
        "failed": slurm.submit("--gres=gpu:1", script="sleep 1; exit 3"),
        "array": slurm.submit("--gres=gpu:1", "--array=0-2%2", script="sleep 1"),
        "held": slurm.submit("--gres=gpu:2", "--hold"),
    }
    correlator.sees(Job, job=jobs["requeued"], state="running")
    correlator.sees(Job, job=jobs["held"], state="pending", reason="JobHeldUser")
    compare_text_with_json(slurm, jobs["uneven"])
    for job in jobs["suspended"], jobs["killed"]:
        slurm.wait_until_begun(job)
        slurm("scontrol", "suspend", job)
        correlator.sees(Job, job=job, state="suspended")
    compare_text_with_json(slurm, jobs["suspended"], "SUSPENDED")
    requeue(slurm, jobs["requeued"])
    slurm("scontrol", "resume", jobs["suspended"])
    slurm("scancel", jobs["held"], jobs["killed"])
    slurm.wait_for(jobs["array"], *["COMPLETED"] * 3)

    slurm.stop("slurmctld")
    correlator.sees(ClusterState, status="failing")
    slurm.start_controller()
    slurm("scontrol", "update", "NodeName=cut1", "State=DRAIN", "Reason=Xid 79 | fell off the bus")
    reservation = "ReservationName=works", "StartTime=now", "Duration=60", "Users=root", "Flags=MAINT,IGNORE_JOBS"
    slurm("scontrol", "create", "reservation", *reservation, "Nodes=thin1")
    correlator.sees(NodeState, node="cut1", state="drained", reason="Xid 79 | fell off the bus", gpus=1)
    correlator.sees(Reservation, name="works", maintenance=True)
    correlator.sees(ClusterState, status="ok")
    return jobs


def compare_text_with_json(slurm, job, state="RUNNING"):
    """A Slurm that was built without JSON is read through scontrol."""
    slurm.wait_for(job, state)
    [from_text] = scontrol.jobs(slurm("scontrol", "--details", "show", "job", job))
    [from_json] = [each for each in json.loads(slurm("squeue", "--json"))["jobs"] if each["job_id"] == int(job)]
    assert controller.attempt(from_text) == controller.attempt(from_json)


def while_unseen(slurm, jobs):
    slurm("scancel", jobs["suspended"])
    jobs["unseen"] = slurm.submit("--gres=gpu:2", f"--job-name={ODD_NAME}")
    requeue(slurm, jobs["unseen"])  # Only accounting will know of the first attempt.
    slurm("scancel", jobs["uneven"], jobs["unseen"])
    slurm.wait_for(jobs["unseen"], "CANCELLED")
    slurm("scontrol", "delete", "ReservationName=works")


def test_attempts_and_gpu_hours_equal_those_of_sacct_across_restarts(tmp_path):
    with real_slurm() as slurm:
        correlator = Correlator(tmp_path, slurm)
        with correlator.serving():
            jobs = while_followed(slurm, correlator)
        while_unseen(slurm, jobs)
        with correlator.serving():
            correlator.sees(Job, job=jobs["uneven"], state="cancelled")
            slurm("scancel", "--user=root")
            eventually(lambda: not {"running", "pending"} & {state for state, _ in accounts(slurm).values()})
            correlator.sees(Job, job=jobs["unseen"], state="requeued")
            eventually(lambda: all(job.end_time for job in correlator.stored(Job)))
        expected = accounts(slurm)
        ran_before_kill_s = int(slurm("sacct", "-XPn", "--format=ElapsedRaw", f"--jobs={jobs['killed']}"))

    assert len(expected) == 10
    for cluster in CLUSTERS:
        check_totals(correlator, cluster, expected)
        check_details(correlator, cluster, jobs)
        [killed] = correlator.stored(Grant, cluster=cluster, job=jobs["killed"])
        assert killed.end_time - killed.start_time == ran_before_kill_s


def check_totals(correlator, cluster, expected):
    query = f"""
        SELECT job, attempt, state, sum(grants.gpus * epoch(grants.end_time - grants.start_time)) AS gpu_seconds
        FROM jobs JOIN grants USING (cluster, job, attempt)
        WHERE cluster = '{cluster}' AND partition = 'train' GROUP BY ALL
    """
    rows = sql(query, correlator.data)
    assert {(row["job"], row["attempt"]): (row["state"], row["gpu_seconds"]) for row in rows} == expected


def check_details(correlator, cluster, jobs):
    def of(kind, name):
        return correlator.stored(kind, cluster=cluster, job=jobs[name])

    assert sorted((grant.gpus, len(grant.gpu_indexes)) for grant in of(Grant, "uneven")) == [(1, 1), (4, 4)]
    assert [(grant.gpus, grant.gpu_indexes) for grant in of(Grant, "slice")] == [(3 / 7, None)]
    assert [(grant.gpus, grant.gpu_indexes) for grant in of(Grant, "shards")] == [(0.75, [0])]
    assert [job.name for job in of(Job, "uneven") + of(Job, "unseen")] == [ODD_NAME] * 3
    assert [(job.state, job.start_time) for job in of(Job, "held")] == [("cancelled", None)]
    assert [job.exit_code for job in of(Job, "failed")] == [3]
    assert [grant.resumed_time is None for grant in of(Grant, "suspended")] == [True, False]
    assert of(Job, "cpu") == []
    shown = {job.shown_as for job in correlator.stored(Job, cluster=cluster)}
    assert shown == {None, *(f"{jobs['array']}_{task}" for task in range(3))}
    [reservation] = correlator.stored(Reservation, cluster=cluster)
    assert (reservation.nodes, reservation.end_time <= time.time()) == (["thin1"], True)
