import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm import accounting, client, controller, nodes, scontrol

SCENARIO = {
    "1": (None, "running", {"gpu008": (2, [0, 1])}),
    "2": (None, "running", {"gpu008": (4, [2, 3, 4, 5]), "gpu009": (4, [0, 1, 2, 3])}),
    "3": ("3_[4,6,8%2]", "pending", {}),
    "4": ("4+0", "running", {"gpu009": (2, [4, 5])}),
    "5": ("4+1", "running", {"gpu011": (4, [0, 1, 2, 3])}),
    "6": (None, "running", {"gpu011": (2, [4, 5])}),
    "7": (None, "running", {"mig01": (2 / 7, None)}),
    "8": (None, "running", {"mig01": (3 / 7, None)}),
    "9": (None, "running", {"shard01": (3 / 4, [0])}),
    "10": (None, "running", {"shard01": (2 / 4, [1])}),
    "11": (None, "failed", {"gpu010": (1, None)}),
    "12": (None, "cancelled", {"gpu010": (1, None)}),
    "13": (None, "running", {}),
    "14": (None, "pending", {}),
    "15": ("3_0", "running", {"gpu010": (1, [0])}),
    "16": ("3_2", "running", {"gpu010": (1, [1])}),
}


@pytest.fixture
def text(samples):
    return lambda name: (samples / "slurm" / name).read_text(errors="replace")


def clock(zone="UTC"):
    return lambda cell: int(datetime.fromisoformat(cell).replace(tzinfo=ZoneInfo(zone)).timestamp())


def rows(text, delimiter="|"):
    header, *lines = text.splitlines()
    names = header.lower().split(delimiter)
    return [dict(zip(names, line.split(delimiter, len(names) - 1), strict=False)) for line in lines]


@pytest.fixture
def shards(text):
    return nodes.node_gres(scontrol.nodes(text("scenario-22.05/scontrol-show-node-d.txt"))).shards


@pytest.fixture
def from_squeue(text, shards):
    listed = client.entries(text("scenario-22.05/squeue.json"), "jobs", controller.FIELDS)
    return [controller.attempt(job).records("c", shards) for job in listed]


def test_the_scenario_has_its_gpus(from_squeue):
    def held(grants):
        return {grant.node: (grant.gpus, grant.gpu_indexes) for grant in grants}

    assert {job.job: (job.shown_as, job.state, held(grants)) for job, grants in from_squeue} == SCENARIO


def by_attempt(records, *unlike):
    blank = dict.fromkeys(("reason", "seen_time", *unlike))
    return {(job.job, job.attempt): (replace(job, **blank), grants) for job, grants in records}


@pytest.mark.parametrize("name", ["scontrol-show-job-d.txt", "scontrol-show-job-d-oneline.txt"])
def test_scontrol_gives_the_same_jobs_as_squeue(text, shards, from_squeue, name):
    listed = scontrol.jobs(text(f"scenario-22.05/{name}"), clock())
    assert by_attempt(controller.attempt(job).records("c", shards) for job in listed) == by_attempt(from_squeue)


@pytest.mark.parametrize(
    ("name", "moment", "earlier_attempts"),
    [
        ("sacct-allocations.txt", clock(), []),
        ("sacct-duplicates.txt", clock(), ["requeued"]),
        ("sacct-epoch.txt", int, ["requeued"]),
        ("sacct-tz-kolkata.txt", clock("Asia/Kolkata"), ["requeued"]),
        ("sacct.json", None, ["requeued"]),
    ],
)
def test_accounting_gives_the_same_jobs_as_the_controller(text, shards, from_squeue, name, moment, earlier_attempts):
    content = text(f"scenario-22.05/{name}")
    if moment:
        read = filter(None, (accounting.from_fields(row, "c", moment, shards) for row in rows(content)))
    else:
        read = (accounting.from_json(job, "c", shards) for job in client.entries(content, "jobs"))
    assert {job.qos for job, _ in from_squeue} == {"normal"}
    unlike = "kind", "owner", "team", "qos", "exit_code", "exit_signal", "node_count"
    accounted = by_attempt(read, *unlike)
    listed = [
        (job, [replace(each, gpu_indexes=None) for each in grants]) for job, grants in from_squeue if job.job != "3"
    ]
    expected = by_attempt(listed, *unlike)
    assert {key: accounted.pop(key) for key in expected} == expected
    assert [job.state for job, _ in accounted.values()] == earlier_attempts


def test_the_scenario_has_the_same_nodes_in_text_and_json(text):
    from_text, from_json = (
        [nodes.node_state(node, "c") for node in listed]
        for listed in (
            scontrol.nodes(text("scenario-22.05/scontrol-show-node-d.txt")),
            client.entries(text("scenario-22.05/sinfo.json"), "nodes"),
        )
    )
    assert from_text == from_json
    assert [node.gpus for node in from_text] == [8, 8, 8, 8, 1, 2]
    troubled = [(node.node, node.state, node.reason) for node in from_text if node.state != "available"]
    assert troubled == [("gpu010", "drained", "Xid 79 | GPU fell off the bus")]


def test_scontrol_of_other_sites(text):
    def held(name):
        listed = scontrol.jobs(text(f"scontrol/{name}.txt"), clock())
        return [grant.gpu_indexes for job in listed for grant in controller.attempt(job).records("c")[1]]

    assert held("8-nodes-64-gpus") == [list(range(8))] * 8
    assert held("two-jobs-one-node") == [[0, 1, 2, 3], [5, 6, 7]]


def test_a_production_cluster(text):
    read = filter(None, (accounting.from_fields(row, "c", clock()) for row in rows(text("sacct/production-2025.txt"))))
    jobs = [job for job, _ in read]
    with_gpus = [job for job in jobs if job.gpus]
    assert (len(jobs), len(with_gpus), len({job.gpu_model for job in with_gpus} - {None})) == (122, 65, 5)


def test_accounting_json_of_two_releases(text):
    def read(version):
        return accounting.from_json(json.loads(text(f"sacct-json/{version}.json"))["jobs"][0], "")

    (task, grants), (runaway, _) = read("22.05.9"), read("23.11.5")
    assert (task.cluster, task.shown_as, [grant.gpus for grant in grants]) == ("narval", "20247445_100", [4] * 4)
    assert (runaway.state, runaway.end_time - runaway.start_time) == ("unknown", 5 * 86_400)


@pytest.mark.parametrize(
    ("name", "state", "gpus", "granted"),
    [
        ("24.05-v0.0.41/slurm-job-gpus-multi-nodes", "running", 8, 8),
        ("24.05-v0.0.41/slurm-job-gpus-pending", "pending", 4, 0),
        ("24.11-v0.0.42/slurm-job-gpus-multi-nodes", "running", 12, 12),
        ("24.11-v0.0.42/slurm-job-gpus-per-node", "running", 2, 2),
        ("25.11-v0.0.44/slurm-job-gpus-multi-nodes", "running", 8, 8),
        ("25.11-v0.0.44/slurm-job-timeout", "timeout", None, 0),
    ],
)
def test_slurmrestd_jobs(text, name, state, gpus, granted):
    [entry] = client.entries(text(f"slurmrestd/{name}.json"), "jobs", controller.FIELDS)
    job, grants = controller.attempt(entry).records("c")
    assert (job.state, job.gpus, sum(grant.gpus for grant in grants)) == (state, gpus, granted)
    assert (job.start_time is None, job.end_time is None) == (state == "pending", state != "timeout")
    assert {grant.workload for grant in grants} <= {"sDXHK9Q5PW3N00" if name.startswith("25.11") else None}


@pytest.mark.parametrize("version", ["24.05-v0.0.41", "25.11-v0.0.44"])
def test_both_sides_of_slurmrestd_name_the_same_attempt_and_no_count_is_not_zero(text, version):
    listed, accounted = (
        client.entries(text(f"slurmrestd/{version}/{side}-job-gpus-multi-nodes.json"), "jobs")[0]
        for side in ("slurm", "slurmdb")
    )
    job, grants = accounting.from_json(accounted, "c")
    assert ((job.job, job.attempt), job.gpus, grants) == (controller.attempt(listed).key, None, [])


def test_slurmrestd_lists_and_errors(text):
    def listed(name, key):
        return client.entries(text(f"slurmrestd/25.11-v0.0.44/{name}.json"), key)

    assert {controller.attempt(job).state for job in listed("slurm-jobs", "jobs")} >= {"running", "pending"}
    assert nodes.node_gres(listed("slurm-nodes", "nodes")).unaccounted >= {"gpu1", "gpu2"}
    drained = nodes.node_state(listed("slurm-node-drain", "nodes")[0], "c")
    assert (drained.state, drained.reason, drained.gpus) == ("drained", "ECC memory error", 0)
    assert listed("slurmdb-job-unfound", "jobs") == []
    for name, message in ("slurm-jwt-expired-token", "authentication"), ("slurm-job-archived", "Invalid job id"):
        with pytest.raises(SchedulerError, match=message):
            listed(name, "jobs")
