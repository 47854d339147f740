"""Real exports and public traces."""

import pytest
from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import NodeState
from tests.support.imports import Site


def loaded(folder, *arguments):
    result = (site := Site(folder)).run("import-jobs", *arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return site


def test_alex(samples, tmp_path):
    site = loaded(tmp_path, samples / "traces/alex/jobs.csv")
    assert (len(site.stored()), round(site.gpu_hours(), 2)) == (303, 3980.04)


def test_openb(samples, tmp_path):
    site = loaded(tmp_path, *sorted(samples.glob("traces/openb/*.csv")))
    jobs, nodes = site.stored(), site.stored(NodeState)
    assert (len(jobs), sum(job.start_time is None for job in jobs), round(site.gpu_hours(), 1)) == (8152, 897, 51_470.7)
    assert (len(nodes), sum(node.gpus for node in nodes)) == (1523, 6212)


@pytest.mark.parametrize(
    ("name", "jobs", "with_gpus"),
    [
        ("sacct/production-2025.txt", 122, 65),
        ("sacct/multiline-submitline.txt", 2, 2),
        ("sacct/invalid-utf8.txt", 2, 2),
        ("sacct-json/22.05.9.json", 1, 1),
        ("sacct-json/23.11.5.json", 1, 1),
    ],
)
def test_every_export_loads_whole(samples, tmp_path, name, jobs, with_gpus):
    stored = loaded(tmp_path, samples / "slurm" / name).stored()
    assert (len(stored), sum(bool(job.gpus) for job in stored)) == (jobs, with_gpus)


def test_all_formats_of_one_moment_give_the_same_jobs(samples, tmp_path):
    def jobs(name, *flags):
        site = loaded(tmp_path / name, samples / "slurm/scenario-22.05" / name, "--cluster", "c", *flags)
        # Only the JSON has these, and it was taken a moment later.
        return [replace(job, owner=None, team=None, qos=None, reason=None, seen_time=None) for job in site.stored()]

    expected = jobs("sacct-epoch.txt")
    assert len(expected) == 16
    assert jobs("sacct-duplicates.txt") == jobs("sacct-tz-kolkata.txt", "--timezone", "Asia/Kolkata") == expected
    # That release's JSON calls a failed job's exit a success, and gives a waiting job no number of nodes.
    lacking = dict.fromkeys(["exit_code", "exit_signal", "node_count"])
    assert [replace(job, **lacking) for job in jobs("sacct.json")] == [replace(job, **lacking) for job in expected]
    assert jobs("sacct-allocations.txt") == [job for job in expected if job.state != "requeued"]


def test_all_formats_together_count_once_even_in_the_wrong_zone(samples, tmp_path):
    assert len(loaded(tmp_path, *sorted(samples.glob("slurm/scenario-22.05/sacct*"))).stored()) == 16


def test_the_queue_as_squeue_and_scontrol_print_it_agrees_with_sacct(samples, tmp_path):
    def running(name):
        (site := Site(tmp_path / name)).run("import-jobs", samples / "slurm/scenario-22.05" / name)
        jobs = (job for job in site.stored() if job.state == "running")
        return {job.shown_as or job.job: (job.name, job.start_time, job.end_time, job.gpus) for job in jobs}

    expected = running("sacct-epoch.txt")
    assert len(expected) == 12
    for name in "squeue-format.txt", "scontrol-show-job-d.txt", "scontrol-show-job-d-oneline.txt":
        assert running(name) == expected


@pytest.mark.parametrize(
    ("name", "gpus"), [("scenario-22.05/sinfo-nodes.txt", [8, 8, 8, 8, 1, 2]), ("sinfo/all-fields.txt", [8, 8, 2])]
)
def test_sinfo_is_a_list_of_nodes(samples, tmp_path, name, gpus):
    assert [node.gpus for node in loaded(tmp_path, samples / "slurm" / name).stored(NodeState)] == gpus
